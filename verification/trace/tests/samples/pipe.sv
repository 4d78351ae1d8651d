// The source of the sample traces: a one-entry buffer under random stalls, reset in mid-test.
// Its ports are X while they are idle, and are named through arrays and generate scopes.
//
//   $ iverilog -g2012 pipe.sv && vvp a.out +dump=icarus.vcd && vvp a.out -fst +dump=icarus.fst
//   $ verilator --binary --trace -Wno-fatal pipe.sv && obj_dir/Vpipe +dump=verilator.vcd
//   $ verilator --binary --trace-fst -Wno-fatal pipe.sv && obj_dir/Vpipe +dump=verilator.fst
//   $ vcd2fst -F icarus.vcd fastlz.fst && vcd2fst -Z -c icarus.vcd wrapped.fst
`timescale 1ns / 1ps

module buffer (
    input  logic        clk, rst_n, in_valid, ready,
    input  logic [83:0] in,
    output logic        in_ready, valid,
    output logic [83:0] out
);
  assign in_ready = !valid || ready;
  always @(posedge clk)
    if (!rst_n) valid <= 0;
    else if (in_ready) {valid, out} <= {in_valid, in};
endmodule

module tb;
  logic clk = 0, rst_n = 0, done = 0, in_valid, out_ready;
  logic [11:0] in_head;
  logic [71:0] in_data;
  logic [15:0] noise = 16'hace1;
  wire in_ready, out_valid;
  logic [9:0] out_tag[0:0];
  logic [1:0] out_vc[0:0];
  logic [71:0] out_data[0:0];
  real elapsed = 0;
  integer cycle = 0, trace;
  string dump;

  for (genvar n = 0; n < 1; n++) begin : lane
    wire [83:0] out;
    buffer u (clk, rst_n, in_valid, out_ready, {in_head, in_data}, in_ready, out_valid, out);
    always @(out) {out_tag[n], out_vc[n], out_data[n]} = out;
  end

  always #5 clk = !clk;

  always @(posedge clk) begin
    cycle <= cycle + 1;
    elapsed <= elapsed + 0.5;
    noise <= {noise[14:0], ^(noise & 16'hb400)};
    rst_n <= cycle >= 2 && cycle != 20;
    out_ready <= noise[3] || cycle > 50;
    done <= cycle >= 58;
    if (!rst_n || !in_valid || in_ready) begin
      in_valid <= rst_n && noise[7] && cycle < 50;
      {in_head, in_data} <= noise[7] ? {cycle[9:0], noise[1:0], 8'h5a, {4{noise}}} : 'x;
    end

    if (!rst_n) $fdisplay(trace, "{\"cycle\": %0d, \"reset\": true}", cycle);
    if (rst_n && in_valid && in_ready) record("send", in_head[11:2], in_head[1:0], in_data);
    if (rst_n && out_valid && out_ready) record("deliver", out_tag[0], out_vc[0], out_data[0]);
  end

  task record(string port, logic [9:0] tag, logic [1:0] vc, logic [71:0] data);
    $fdisplay(trace, "{\"cycle\": %d, \"time\": \"%0t\", \"port\": \"%s\", \"command\": \"write\", \"tag\": \"%0d\", \"vc\": %0d, \"data\": \"%h\"}",
              cycle, $time, port, tag, vc, data);
  endtask

  initial begin
    trace = $fopen("monitor.jsonl");
    $fdisplay(trace, "{\"format\": 1}");
    if ($value$plusargs("dump=%s", dump)) $dumpfile(dump);
    $dumpvars(0, tb);
`ifndef VERILATOR
    $dumpvars(0, out_tag[0], out_vc[0], out_data[0]);
`endif
    #600 $fdisplay(trace, "{\"end\": true}");
    $finish;
  end
endmodule
