// The link end as GPU 0 of a whole fabric, whose own cables flip bits. It writes to the other GPUs
// through the switch, reads each place back, and compares.
module tb;
  import nvlsim_pkg::*, bench_pkg::*, link_pkg::*, packets_pkg::*;
  import format_pkg::OPCODES;

  localparam int TAGS = 32, GPUS = 4;
  localparam bit [63:0] MEMORY = 64'h100_0000;

  bit clk, rst_n, offering, drained, done;
  bug_pkg::bug_e bug;
  longint unsigned cycle;
  int unsigned stall, completed;
  test_control #(.RESET_HALFWAY(0)) control (.*);

  logic send_valid, send_ready, deliver_valid, deliver_ready;
  packet_t send, deliver;
  flit_t tx_flit, rx_flit;
  link_end dut (.*);
  link_monitor monitor (.*);

  nvlsim_fabric fabric = new(bench_file("fabric.toml"), 0);

  // Before its first step, the fabric gives an idle.
  always @(posedge clk) begin
    automatic nvlsim_flit_t flit = '0;
    if (rst_n) begin
      fabric.drive(0, nvlsim_flit_t'(tx_flit));
      fabric.step();
    end
    fabric.flit(0, flit);
    rx_flit <= flit[127:0];
  end

  // Each tag goes round: a write, its acknowledgement, a read of the same place, its response.
  typedef enum {FREE, WRITING, WRITTEN, READING} step_e;
  step_e steps[TAGS];
  packet_t writes[TAGS];
  int unsigned busy;
  assign drained = busy == 0;

  // No two tags share a place. Bytes that a masked write skips keep what they held.
  function automatic packet_t random_write(int unsigned tag);
    packet_t write = '0;
    bit masked = chance(30);
    int unsigned place = tag + TAGS * $urandom_range(63);
    write.opcode = OPCODES[WRITE];
    write.destination = 12'($urandom_range(GPUS - 1, 1));
    write.tag = 10'(tag);
    write.address = MEMORY + 256 * 64'(place);
    return with_data(write, $urandom_range(masked ? 8 : 16, 1), masked);
  endfunction

  function automatic packet_t read_of(packet_t write);
    read_of = write;
    read_of.opcode = OPCODES[READ];
    {read_of.masked, read_of.enables, read_of.data} = '0;
  endfunction

  function automatic void check_answer(packet_t answer, packet_t write, step_e step);
    bit is_read = step == READING;
    if (!(step inside {WRITING, READING}) || answer.opcode != OPCODES[is_read ? READ_RESPONSE : WRITE_ACK]
        || answer.source != write.destination || (is_read && answer.length != write.length))
      fail_test($sformatf("cycle %0d: tag %0d has the wrong answer for %s", cycle, answer.tag, step.name()));
    for (int n = 0; is_read && n < write.length; n++)
      if ((!write.masked || write.enables[n]) && answer.data[8*n+:8] != write.data[8*n+:8])
        fail_test($sformatf("cycle %0d: byte %0d of tag %0d reads back changed", cycle, n, answer.tag));
  endfunction

  always @(posedge clk) begin
    automatic int unsigned tag = $urandom_range(TAGS - 1);
    automatic bit can_send = rst_n && (!send_valid || send_ready);
    automatic bit starts = can_send && steps[tag] == FREE && offering;
    automatic bit ends = 0;

    if (can_send || !rst_n) send_valid <= starts || steps[tag] == WRITTEN;
    if (starts) begin
      automatic packet_t write = random_write(tag);
      {send, writes[tag]} <= {write, write};
      steps[tag] <= WRITING;
    end else if (can_send && steps[tag] == WRITTEN) begin
      send <= read_of(writes[tag]);
      steps[tag] <= READING;
    end

    deliver_ready <= !chance(stall);
    if (rst_n && deliver_valid && deliver_ready) begin
      tag = 32'(deliver.tag) % TAGS;
      check_answer(deliver, writes[tag], steps[tag]);
      ends = steps[tag] == READING;
      steps[tag] <= ends ? FREE : WRITTEN;
      completed <= completed + 2;  // the request and its answer
    end
    busy <= busy + 32'(starts) - 32'(ends);
  end
endmodule
