// Reduces 1 to 4 operands of 16 bytes, element by element, one operand in a cycle.
//
// It offers what `multimem.ld_reduce` does for three types: sum, min and max of bfloat16, and those
// with and, or and xor for int32 and uint32. Codes are those of the extension flit in
// docs/link-protocol.md. Operand n is `in_operands[128*n +: 128]`, with its first byte lowest.
module reduce_unit (
    input  logic          clk,
    input  logic          rst_n,
    input  bug_pkg::bug_e bug,

    input  logic         in_valid,
    output logic         in_ready,
    input  logic [3:0]   in_element,     // 3 int32, 4 uint32, 8 bfloat16
    input  logic [3:0]   in_operation,   // 1 sum, 3 min, 4 max, 5 and, 6 or, 7 xor
    input  logic         in_accumulate,  // 0 element, 1 f32
    input  logic [2:0]   in_count,       // 1 to 4
    input  logic [511:0] in_operands,

    output logic         out_valid,
    input  logic         out_ready,
    output logic [127:0] out_result
);
  import bug_pkg::*;

  localparam logic [3:0] INT32 = 3, BFLOAT16 = 8;
  localparam logic [3:0] SUM = 1, MIN = 3, MAX = 4, AND = 5, OR = 6;

  logic busy, keep_f32;
  logic [3:0] element, operation;
  logic [2:0] left;
  logic [383:0] waiting;

  wire first = in_valid && in_ready;
  wire next = busy && left != 0;
  wire [127:0] operand = first ? in_operands[127:0] : waiting[127:0];
  assign out_valid = busy && left == 0;
  assign in_ready = !busy || (out_valid && out_ready);

  always_ff @(posedge clk)
    if (!rst_n) begin
      busy <= 0;
    end else if (first) begin
      busy <= 1;
      element <= in_element;
      operation <= in_operation;
      keep_f32 <= in_accumulate;
      left <= in_count - 3'd1;
      waiting <= in_operands[511:128];
    end else if (next) begin
      left <= left - 3'd1;
      waiting <= waiting >> 128;
    end else if (out_ready) begin
      busy <= 0;
    end

  wire [127:0] floats, integers;
  assign out_result = element == BFLOAT16 ? floats : integers;

  for (genvar i = 0; i < 8; i++) begin : float_lanes
    bf16_lane lane (
        .clk, .bug, .first, .next, .keep_f32,
        .is_sum (operation == SUM),
        .is_max (operation == MAX),
        .operand(operand[16*i+:16]),
        .result (floats[16*i+:16])
    );
  end

  for (genvar i = 0; i < 4; i++) begin : integer_lanes
    logic [31:0] held;
    wire [31:0] value = operand[32*i+:32];
    wire [32:0] sum = {1'b0, held} + {1'b0, value};
    wire saturate = bug == SATURATING_SUM && element != INT32 && sum[32];
    wire less = element == INT32 && bug != UNSIGNED_COMPARE ? $signed(value) < $signed(held) : value < held;
    assign integers[32*i+:32] = held;

    always_ff @(posedge clk)
      if (first) held <= value;
      else if (next)
        case (operation)
          SUM: held <= saturate ? '1 : sum[31:0];
          MIN: held <= less ? value : held;
          MAX: held <= less ? held : value;
          AND: held <= held & value;
          OR: held <= held | value;
          default: held <= held ^ value;
        endcase
  end
endmodule
