// The reduction unit under random operands and stalls.
module tb;
  import nvlsim_pkg::*, bench_pkg::*;

  bit clk, rst_n, offering, drained, done;
  bug_pkg::bug_e bug;
  longint unsigned cycle;
  int unsigned stall, completed;
  test_control control (.*);

  logic in_valid, in_ready, in_accumulate, out_valid, out_ready;
  logic [3:0] in_element, in_operation;
  logic [2:0] in_count;
  logic [511:0] in_operands;
  logic [127:0] out_result;
  reduce_unit dut (.*);

  // Exponents near `exponent` make ties and cancellation common. The ends of the range bring
  // subnormals, zeros, infinities and NaNs.
  function automatic bit [15:0] random_half_word(bit [7:0] exponent);
    bit [15:0] value = 16'($urandom);
    if (chance(90)) value[14:7] = exponent + 8'($urandom_range(chance(70) ? 1 : 26));
    if (chance(20)) value[6:0] = chance(50) ? '0 : '1;
    return value;
  endfunction

  always @(posedge clk) begin
    out_ready <= !chance(stall);
    if (!rst_n || !in_valid || in_ready) begin
      automatic bit is_float = chance(60);
      automatic int unsigned operation = $urandom_range(is_float ? 4 : 7, 1);
      automatic bit [7:0] exponent = chance(20) ? 0 : chance(10) ? 253 : chance(10) ? 254 : 8'($urandom);
      automatic bit [511:0] operands;
      for (int n = 0; n < 32; n++) operands[16*n+:16] = random_half_word(exponent);
      in_valid <= rst_n && offering && chance(80);
      in_element <= 4'(is_float ? NVLSIM_BFLOAT16 : chance(50) ? NVLSIM_INT32 : NVLSIM_UINT32);
      in_operation <= 4'(operation == NVLSIM_PROD ? NVLSIM_SUM : operation);
      in_accumulate <= chance(50);
      in_count <= 3'($urandom_range(4, 1));
      in_operands <= operands;
    end
  end
  assign drained = !in_valid && in_ready && !out_valid;

  scoreboard board = new(bench_file("reduce.toml"));

  always @(posedge clk)
    if (!rst_n) board.reset(cycle);
    else if (done) board.conclude(cycle);
    else begin
      if (in_valid && in_ready) begin
        nvlsim_data_t operands[$];
        operands.delete();
        for (int n = 0; n < in_count; n++) operands.push_back(nvlsim_data_t'(in_operands[128*n+:128]));
        board.operands(cycle, board.port("in"), nvlsim_element_e'(in_element),
                       nvlsim_operation_e'(in_operation), nvlsim_accumulate_e'(in_accumulate), operands, 16);
      end
      if (out_valid && out_ready) begin
        board.result(cycle, board.port("out"), nvlsim_data_t'(out_result), 16);
        completed <= completed + 1;
      end
    end
endmodule
