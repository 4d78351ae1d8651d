// The course of a test: the clock, a reset at the start and one halfway, stalls that come and go,
// a drain and the verdict.
//
//   +transactions=N   how many must complete (1000)
//   +bug=NAME         a bug of bug_pkg, such as `ack-ahead`
//   +wave=FILE        dump the bench's own signals
module test_control
  import bug_pkg::*, bench_pkg::*;
#(
    parameter bit RESET_HALFWAY = 1
) (
    output bit              clk,
    output bit              rst_n,
    output bug_e            bug,
    output longint unsigned cycle,
    output bit              offering,  // the bench should start new transactions
    output int unsigned     stall,     // the percentage of cycles in which a receiver should stall
    input  int unsigned     completed,
    input  bit              drained,
    output bit              done       // the bench should conclude its scoreboards on this edge
);
  localparam int PATIENCE = 5000;
  int unsigned transactions = 1000;
  bit stuck;

  function automatic bug_e bug_named(string name);
    bug_e each = each.first();
    foreach (name[n]) if (name[n] == "-") name.putc(n, "_");
    repeat (each.num()) begin
      if (each.name() == name.toupper()) return each;
      each = each.next();
    end
    $fatal(1, "+bug names none of the bugs of bug_pkg.sv");
    return NONE;
  endfunction

  // What this module drives changes on the falling edge, clear of the edge that samples it.
  task automatic run_cycle();
    #1 clk = 1;
    #1 clk = 0;
    cycle++;
    if (cycle % 512 == 0) stall = chance(50) ? 0 : chance(70) ? 50 : 95;
  endtask

  // It gives up at the first failure.
  task automatic run_until(int unsigned goal, bit must_drain);
    int unsigned idle = 0;
    while (!failed && !stuck && (completed < goal || (must_drain && !drained))) begin
      int unsigned earlier = completed;
      run_cycle();
      idle = completed == earlier ? idle + 1 : 0;
      stuck = idle == PATIENCE;
    end
  endtask

  task automatic reset();
    rst_n = 0;
    repeat (3) run_cycle();
    rst_n = 1;
  endtask

  initial begin
    string text;
    void'($value$plusargs("transactions=%d", transactions));
    bug = NONE;
    if ($value$plusargs("bug=%s", text)) bug = bug_named(text);
    if ($value$plusargs("wave=%s", text)) begin
      $dumpfile(text);
      $dumpvars;
    end
    offering = 1;
    reset();
    run_until(transactions / 2, 0);
    if (RESET_HALFWAY && !failed && !stuck) reset();
    run_until(transactions, 0);
    offering = 0;
    run_until(transactions, 1);
    // Time for the last acknowledgements, and for anything that would come twice.
    repeat (failed ? 0 : 1500) run_cycle();
    done = 1;
    run_cycle();
    #1;
    if (stuck) $fatal(1, "FAIL: nothing completed for %0d cycles", PATIENCE);
    if (failed) $fatal(1, "FAIL");
    $display("%0d transactions in %0d cycles", completed, cycle);
    $finish;
  end
endmodule
