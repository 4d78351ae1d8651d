// Calls every import of nvlsim_pkg, and checks each answer. +files=DIR names this file's folder.

`define CHECK(condition) \
  begin \
    bit holds; \
    holds = (condition); \
    if (!holds) $fatal(1, "line %0d is false: %s", `__LINE__, nvlsim_last_error()); \
  end

// In 5.006, Verilator takes no method's output for a driver, and misses the uses of a member.
// verilator lint_off UNDRIVEN
// verilator lint_off UNUSEDSIGNAL
// verilator lint_off IMPORTSTAR
import nvlsim_pkg::*;

// Keeps what a UVM subscriber would pass on.
class recorder extends nvlsim_scoreboard;
  string rules, field, refusal;

  function new(string path);
    super.new(path);
  endfunction

  virtual function void report(string rule, string message);
    rules = {rules, rule, " "};
    field = finding("field");
  endfunction

  virtual function void fail(string message);
    refusal = message;
  endfunction
endclass

module self_test;
  // The example of docs/link-protocol.md.
  localparam bit [127:0] EXAMPLE[4] = '{
      128'h50008010060000020125802841b75ee1,
      128'h0f000000000000000000000000000000,
      128'h00000000deadbeef0000000000000000,
      128'h056bc6392e0000025825802801f810ba
  };

  string files = ".";

  function automatic nvlsim_transaction_t example();
    nvlsim_transaction_t write = '0;
    write.command = NVLSIM_WRITE;
    write.source = 1;
    write.destination = 2;
    write.tag = 3;
    write.address = 'h1004;
    write.length = 4;
    write.data[31:0] = 32'hefbeadde;
    return write;
  endfunction

  task automatic protocols();
    nvlsim_protocol ours = new();
    nvlsim_protocol other = new({files, "/../../../examples/protocols/crc32.toml"});
    nvlsim_flit_t payload[$];
    nvlsim_bytes_t digits;
    int unsigned low, width;
    longint unsigned crc;
    chandle made;

    `CHECK(nvlsim_version() != "" && nvlsim_interface() >= NVLSIM_INTERFACE)
    `CHECK(ours.flit_bytes() == 16 && other.sequence_bits() == 8)
    ours.field("tag", low, width);
    `CHECK(low == 89 && width == 10)
    payload.push_back(nvlsim_flit_t'(EXAMPLE[1]));
    payload.push_back(nvlsim_flit_t'(EXAMPLE[2]));
    `CHECK(ours.crc(payload, nvlsim_flit_t'(EXAMPLE[3])) == 'h1f810ba)
    digits[71:0] = "987654321";
    other.check(nvlsim_protocol_checksum(other.handle, digits, 9, crc));
    `CHECK(crc == 64'hcbf43926)
    `CHECK(nvlsim_status_name(nvlsim_protocol_from_text("format = 0", made)) == "bad-file")
    `CHECK(nvlsim_status_name(nvlsim_scoreboard_from_text("device = 1", made)) == "bad-file")
    `CHECK(nvlsim_status_name(nvlsim_fabric_from_text("system = 1", 0, made)) == "bad-file")
    `CHECK(nvlsim_status_name(nvlsim_link_reset(ours.handle)) == "bad-handle")
  endtask

  task automatic codec();
    nvlsim_protocol ours = new();
    nvlsim_encoder encoder = new(ours);
    nvlsim_decoder decoder = new(ours);
    nvlsim_flit_t flit, nothing[$];

    encoder.set_status(5, 1, 300);
    encoder.packet(example());
    encoder.control(NVLSIM_IDLE);
    for (int place = 0; place < 4; place++) begin
      `CHECK(encoder.pop(flit))
      `CHECK(flit == nvlsim_flit_t'(EXAMPLE[place]))
      decoder.push(flit);
    end
    `CHECK(!encoder.pop(flit))
    `CHECK(decoder.next() == NVLSIM_HEADER)
    `CHECK(decoder.next() == NVLSIM_PACKET)
    `CHECK(decoder.transaction == example())
    `CHECK(decoder.next() == NVLSIM_HEADER)
    `CHECK(decoder.ack == 5 && decoder.credit_vc == 1 && decoder.credits == 300)
    `CHECK(decoder.next() == NVLSIM_IDLE)
    `CHECK(decoder.next() == NVLSIM_NOTHING)

    decoder.push(nvlsim_flit_t'(EXAMPLE[0]) ^ 1);
    `CHECK(decoder.next() == NVLSIM_BAD_CRC)
    `CHECK(decoder.expected_crc == 'h1b75ee1 && decoder.actual_crc == 'h1b75ee0)
    encoder.control(NVLSIM_REPLAY_START, 7);
    `CHECK(encoder.pop(flit))
    decoder.push(flit);
    `CHECK(decoder.next() == NVLSIM_HEADER)
    `CHECK(decoder.next() == NVLSIM_REPLAY_START)
    `CHECK(decoder.number == 7)

    flit[127:123] = 31;
    flit[24:0] = 25'(ours.crc(nothing, flit));
    decoder.push(flit);
    `CHECK(decoder.next() == NVLSIM_MALFORMED)
    `CHECK(decoder.reason.substr(0, 9) == "the opcode")
  endtask

  task automatic lanes();
    nvlsim_object first = new(), second = new();
    nvlsim_bytes_t stream;
    nvlsim_symbols_t sent, received;
    int corrected;

    first.check(nvlsim_scrambler_new(first.handle));
    second.check(nvlsim_scrambler_new(second.handle));
    first.check(nvlsim_scrambler_apply(first.handle, stream, 16));
    `CHECK(stream[127:0] != 0 && stream[255:128] == 0)
    second.check(nvlsim_scrambler_apply(second.handle, stream, 16));
    `CHECK(stream[127:0] == 0)

    for (int place = 0; place < NVLSIM_RS_DATA_SYMBOLS; place++) sent[place] = 16'(place);
    first.check(nvlsim_rs_encode(sent, NVLSIM_RS_CODEWORD_SYMBOLS));
    received = sent;
    for (int place = 0; place < 15; place++) received[37*place] ^= 16'h155;
    first.check(nvlsim_rs_decode(received, NVLSIM_RS_CODEWORD_SYMBOLS, corrected));
    `CHECK(corrected == 15 && received == sent && sent[513] == 513)
  endtask

  task automatic allocation();
    nvlsim_allocator islip = new("islip", 2);
    nvlsim_scoreboard scoreboard = new({files, "/allocator.toml"});
    nvlsim_matrix_t requests = nvlsim_matrix_t'(4'b0101), grants;

    for (longint unsigned cycle = 0; cycle < 3; cycle++) begin
      islip.step(requests, grants);
      `CHECK(grants[3:0] == (cycle == 1 ? 4'b0100 : 4'b0001))
      scoreboard.requests(cycle, scoreboard.port("requests"), requests);
      scoreboard.grants(cycle, scoreboard.port("grants"), grants);
    end
    islip.reset();
    islip.step(requests, grants);
    `CHECK(grants[3:0] == 4'b0001)
    `CHECK(scoreboard.finish(3))
    `CHECK(scoreboard.total("compared") == 3)
  endtask

  task automatic reduction();
    recorder scoreboard = new({files, "/reduction.toml"});
    nvlsim_data_t operands[$], sum;

    // 1024 + 1 - 1024 + 1 in bfloat16 is 2 only with a wider accumulator.
    operands.push_back('h4480);
    operands.push_back('h3f80);
    operands.push_back('hc480);
    operands.push_back('h3f80);
    sum = nvlsim_reduced(NVLSIM_BFLOAT16, NVLSIM_SUM, NVLSIM_ACCUMULATE_F32, operands, 2);
    `CHECK(sum == 'h4000)
    scoreboard.operands(0, 0, NVLSIM_BFLOAT16, NVLSIM_SUM, NVLSIM_ACCUMULATE_F32, operands, 2);
    scoreboard.result(1, 1, sum, 2);
    scoreboard.advance(2);
    `CHECK(scoreboard.rules == "")
    scoreboard.operands(2, 0, NVLSIM_BFLOAT16, NVLSIM_SUM, NVLSIM_ACCUMULATE_ELEMENT, operands, 2);
    scoreboard.result(3, 1, sum, 2);
    `CHECK(!scoreboard.finish(4))
    `CHECK(scoreboard.rules == "mismatch ")
  endtask

  task automatic hooks();
    recorder scoreboard = new({files, "/switch.toml"});
    nvlsim_transaction_t read = '0;
    read.command = NVLSIM_READ;
    read.destination = 2;
    read.length = 16;

    // One packet is lost in a reset. Then four spend two credits, and two that came back.
    scoreboard.transaction(0, 0, read);
    scoreboard.reset(1);
    for (longint unsigned cycle = 2; cycle < 6; cycle++) begin
      if (cycle == 3) scoreboard.credit(cycle, 2, 0, 1);
      if (cycle == 4) scoreboard.credit(cycle, 2, 0, 1);
      read.tag++;
      scoreboard.transaction(cycle, 0, read);
      if (cycle == 5) read.source = 9;
      scoreboard.transaction(cycle, 1, read);
    end
    scoreboard.advance(6);
    `CHECK(scoreboard.rules == "mismatch " && scoreboard.field == "source")
    scoreboard.unknown(6, 1, "out_valid");
    `CHECK(!scoreboard.finish(7))
    `CHECK(scoreboard.rules == "mismatch unknown-value " && scoreboard.findings == 2)
    `CHECK(scoreboard.summary.substr(0, 3) == "FAIL" && scoreboard.refusal == "")
    scoreboard.reset(8);
    `CHECK(scoreboard.refusal == "the scoreboard has finished; make a new one")
  endtask

  // GPU 0 writes to the three other GPUs through the switches, and reads each back.
  task automatic gpu();
    nvlsim_fabric fabric = new({files, "/fabric.toml"}, 0);
    nvlsim_scoreboard rules = new({files, "/wire.toml"});
    nvlsim_link link = fabric.new_link();
    nvlsim_transaction_t request = '0, answer;
    nvlsim_flit_t rx, tx;
    nvlsim_data_t memory;
    longint unsigned cycle = 0;
    string json;

    `CHECK(fabric.links() == 1 && fabric.link_parameter("vcs") >= 2)
    `CHECK(fabric.leads_to(0, 1) && !fabric.leads_to(0, 0))
    request.address = 'h100_0000;
    request.length = 32;
    for (int unsigned turn = 2; turn < 8; turn++) begin
      bit is_read = turn[0], is_sent = 0, is_answered = 0;
      request.command = is_read ? NVLSIM_READ : NVLSIM_WRITE;
      request.destination = turn / 2;
      request.data[255:0] = {8{32'h01020304 * request.destination}};
      while (!is_answered || !fabric.is_done()) begin
        `CHECK(cycle < 100000)
        if (!is_sent) begin
          bit can = link.can_send(request);
          is_sent = link.send(request);
          `CHECK(is_sent == can)
        end
        fabric.flit(0, rx);
        link.step(rx, tx);
        fabric.drive(0, tx);
        fabric.step();
        rules.flit(cycle, 0, tx);
        rules.flit(cycle, 1, rx);
        if (!is_answered) is_answered = link.receive(answer);
        cycle++;
      end
      `CHECK(answer.source == request.destination)
      `CHECK(answer.command == (is_read ? NVLSIM_READ_RESPONSE : NVLSIM_WRITE_ACK))
      `CHECK(!is_read || answer.data == request.data)
    end
    `CHECK(rules.finish(cycle))
    fabric.peek(3, request.address, memory);
    `CHECK(memory == request.data)
    `CHECK(link.counter("rx.packets") == 6 && fabric.counter("sw0.port0.rx.packets") == 6)
    json = fabric.report();
    `CHECK(json.substr(0, 0) == "{")
    link.set_credits(2);
    link.reset();
    `CHECK(link.counter("rx.packets") == 0)
    fabric.free();
  endtask

  initial begin
    void'($value$plusargs("files=%s", files));
    protocols();
    codec();
    lanes();
    allocation();
    reduction();
    hooks();
    gpu();
    $display("PASS: nvlsim_pkg with nvlsim %s", nvlsim_version());
    $finish;
  end
endmodule
