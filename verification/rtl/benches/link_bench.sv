// The link end against the model's, over wires that flip bits. Both send, and both stall.
// FORMAT names the protocol file, which is all that the model knows of the design's format.
module tb #(
    parameter string FORMAT = "default"
);
  import nvlsim_pkg::*, bench_pkg::*, link_pkg::*, packets_pkg::*;

  localparam int WIRE_CYCLES = 6;

  bit clk, rst_n, offering, drained, done;
  bug_pkg::bug_e bug;
  longint unsigned cycle;
  int unsigned stall, completed;
  test_control control (.*);

  logic send_valid, send_ready, deliver_valid, deliver_ready;
  packet_t send, deliver;
  flit_t tx_flit, rx_flit;
  link_end dut (.*);
  link_monitor #(FORMAT) monitor (.*);

  always @(posedge clk) begin
    deliver_ready <= !chance(stall);
    if (!rst_n || !send_valid || send_ready) begin
      automatic bit sends = rst_n && offering && chance(70);
      send_valid <= sends;
      if (sends) send <= random_packet();
    end
  end

  nvlsim_protocol protocol;
  nvlsim_link partner;
  initial begin
    protocol = new({"examples/protocols/", FORMAT, ".toml"});
    partner = new(protocol, VCS, BUFFER_FLITS, BUFFER_FLITS, REPLAY_FLITS, REPLAY_TIMEOUT);
  end

  // An outage of one wire makes timers run out, and packets come twice. A storm hits both wires, and
  // so the replays and the requests for them.
  function automatic flit_t noisy(flit_t flit, longint unsigned outage_at);
    longint unsigned phase = cycle % 4096;
    int unsigned flits_per_error = phase - outage_at < 250 ? 1 : phase >= 3584 ? 30 : 500;
    if ($urandom % flits_per_error == 0)
      repeat ($urandom_range(3, 1)) flit ^= flit_t'(1) << $urandom_range(127);
    return flit;
  endfunction

  // The wires, oldest flit first. Verilator 5.006 would call `pop_front` for each word of a flit.
  flit_t outbound[$], inbound[$];

  function automatic void step_partner();
    nvlsim_flit_t flit = '0, answer = '0;
    bit arrived = outbound.size() > WIRE_CYCLES;
    if (arrived) begin
      flit[127:0] = outbound[0];
      outbound.delete(0);
    end
    partner.step(flit, answer, arrived);
    inbound.push_back(noisy(answer[127:0], 2500));
  endfunction

  nvlsim_transaction_t offer;
  bit has_offer;
  int unsigned in_flight;
  assign drained = in_flight == 0 && !send_valid;

  always @(posedge clk) begin
    if (!rst_n) begin
      // The design needs a flit on its first cycle, so the partner starts early and fills the wire.
      partner.reset();
      outbound.delete();
      inbound.delete();
      repeat (WIRE_CYCLES) step_partner();
      in_flight <= 0;
    end else begin
      automatic nvlsim_transaction_t arrival = '0;
      automatic bit sent = 0, received = 0;
      automatic int unsigned finished;
      outbound.push_back(noisy(tx_flit, 1000));
      step_partner();
      if (!has_offer && chance(70)) {has_offer, offer} = {1'b1, as_transaction(random_packet())};
      if (has_offer && offering) sent = partner.send(offer);
      if (sent) has_offer = 0;
      if (!chance(stall)) received = partner.receive(arrival);
      finished = 32'(received) + 32'(deliver_valid && deliver_ready);
      in_flight <= in_flight + 32'(sent) + 32'(send_valid && send_ready) - finished;
      completed <= completed + finished;
    end
    rx_flit <= inbound[0];
    inbound.delete(0);
  end

  always @(posedge clk)
    if (done && (partner.counter("rx.crc_errors") == 0 || partner.counter("tx.replays") == 0))
      fail_test("since the reset, one direction has had no replay; run more transactions");
endmodule
