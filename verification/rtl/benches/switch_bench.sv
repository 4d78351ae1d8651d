// The switch under random traffic and late credits. One scoreboard watches its ports, and a second
// holds its allocator to the model's iSLIP, cycle by cycle.
module tb;
  import nvlsim_pkg::*, bench_pkg::*, switch_pkg::*;

  bit clk, rst_n, offering, drained, done;
  bug_pkg::bug_e bug;
  longint unsigned cycle;
  int unsigned stall, completed;
  test_control control (.*);

  logic in_valid[PORTS], out_valid[PORTS];
  message_t in_message[PORTS], out_message[PORTS];
  logic [VCS-1:0] in_credit[PORTS], out_credit[PORTS];
  switch4 dut (.*);
  wire [PORTS*PORTS-1:0] requests = dut.requests, grants = dut.grants;

  // The neighbours: a sender that keeps to its credits, and a receiver that is slow to return them.
  for (genvar p = 0; p < PORTS; p++) begin : neighbours
    int credits[VCS], held[VCS];

    always @(posedge clk) begin
      automatic bit vc = chance(50);
      automatic bit sends = rst_n && offering && credits[vc] > 0 && chance(80);
      in_valid[p] <= sends;
      in_message[p] <= {12'(p), 12'($urandom_range(15)), vc, 10'($urandom), random_unit()};
      for (int each = 0; each < VCS; each++) begin
        automatic bit frees = rst_n && held[each] > 0 && !chance(stall);
        automatic bit arrives = out_valid[p] && out_message[p].vc == each[0];
        out_credit[p][each] <= frees;
        held[each] <= rst_n ? held[each] + int'(arrives) - int'(frees) : 0;
        credits[each] <= rst_n ? credits[each] + int'(in_credit[p][each]) - int'(sends && vc == each[0]) : CREDITS;
      end
    end
  end

  function automatic nvlsim_transaction_t transaction(message_t message);
    transaction = '0;
    transaction.command = NVLSIM_MESSAGE;
    transaction.source = 32'(message.source);
    transaction.destination = 32'(message.destination);
    transaction.vc = 32'(message.vc);
    transaction.tag = 32'(message.tag);
    transaction.length = 16;
    transaction.data = nvlsim_data_t'(message.data);
  endfunction

  scoreboard ports = new(bench_file("switch.toml"));
  scoreboard allocator = new(bench_file("allocator.toml"));

  function automatic void watch(string name, logic valid, message_t message, logic [VCS-1:0] credit);
    if (valid) ports.transaction(cycle, ports.port(name), transaction(message));
    for (int vc = 0; vc < VCS; vc++) if (credit[vc]) ports.credit(cycle, ports.port({name, "_credit"}), vc);
  endfunction

  int unsigned in_flight;
  assign drained = in_flight == 0 && !(in_valid[0] || in_valid[1] || in_valid[2] || in_valid[3]);

  always @(posedge clk)
    if (!rst_n) begin
      ports.reset(cycle);
      allocator.reset(cycle);
      in_flight <= 0;
    end else if (done) begin
      ports.conclude(cycle);
      allocator.conclude(cycle);
    end else begin
      automatic int unsigned entered = 0, left = 0;
      for (int p = 0; p < PORTS; p++) begin
        watch($sformatf("in%0d", p), in_valid[p], in_message[p], in_credit[p]);
        watch($sformatf("out%0d", p), out_valid[p], out_message[p], out_credit[p]);
        entered += 32'(in_valid[p]);
        left += 32'(out_valid[p]);
      end
      allocator.requests(cycle, allocator.port("requests"), nvlsim_matrix_t'(requests));
      allocator.grants(cycle, allocator.port("grants"), nvlsim_matrix_t'(grants));
      in_flight <= in_flight + entered - left;
      completed <= completed + left;
    end
endmodule
