// An IEEE 754 binary32 adder with no clock: ties round to even, and subnormals are kept.
module f32_add (
    input  logic [31:0] a,
    input  logic [31:0] b,
    output logic [31:0] sum
);
  localparam logic [30:0] INFINITY = 31'h7f80_0000, NAN = 31'h7fff_ffff;

  function automatic logic [7:0] leading_zeros(input logic [27:0] value);
    leading_zeros = 8'd28;
    for (int i = 0; i < 28; i++) if (value[i]) leading_zeros = 8'(27 - i);
  endfunction

  wire [31:0] greater = a[30:0] >= b[30:0] ? a : b;
  wire [30:0] lesser = a[30:0] >= b[30:0] ? b[30:0] : a[30:0];
  wire subtract = a[31] != b[31];

  // A subnormal has the exponent of the smallest normal number, and no hidden bit.
  wire greater_normal = |greater[30:23], lesser_normal = |lesser[30:23];
  wire [7:0] exponent = greater_normal ? greater[30:23] : 8'd1;
  wire [7:0] distance = exponent - (lesser_normal ? lesser[30:23] : 8'd1);

  // Significands have a carry bit above, and guard, round and sticky bits below.
  wire [27:0] fixed = {1'b0, greater_normal, greater[22:0], 3'b0};
  wire [27:0] unaligned = {1'b0, lesser_normal, lesser[22:0], 3'b0};
  wire sticky = |(unaligned & ~({28{1'b1}} << distance));
  wire [27:0] aligned = unaligned >> distance | {27'b0, sticky};
  wire [27:0] total = subtract ? fixed - aligned : fixed + aligned;

  // The leading one goes to the top, unless the exponent runs out first.
  wire [7:0] zeros = leading_zeros(total);
  wire [7:0] shift = zeros < exponent ? zeros : exponent;
  wire [27:0] normal = total << shift;
  wire [7:0] new_exponent = normal[27] ? exponent + 8'd1 - shift : 8'd0;

  // A carry out of the fraction raises the exponent, as it should.
  wire round_up = normal[3] && (normal[4] || |normal[2:0]);
  wire [30:0] rounded = {new_exponent, normal[26:4]} + {30'b0, round_up};

  assign sum = greater[30:0] > INFINITY || (lesser == INFINITY && subtract) ? {1'b0, NAN}
      : greater[30:0] == INFINITY || &new_exponent ? {greater[31], INFINITY}
      : total == 0 ? {a[31] && b[31], 31'b0}
      : {greater[31], rounded};
endmodule
