// What every bench uses: random choices, and a scoreboard that lets the waveform end properly.
package bench_pkg;
  import nvlsim_pkg::*;

  function automatic bit chance(int unsigned percent);
    return $urandom_range(99) < percent;
  endfunction

  function automatic bit [127:0] random_unit();
    return {$urandom, $urandom, $urandom, $urandom};
  endfunction

  bit failed;

  // `test_control` then ends the run, and the waveform holds the failure.
  function automatic void fail_test(string message);
    if (!failed) $display("%s", message);
    failed = 1;
  endfunction

  // A file beside the benches, which are run from the project's root.
  function automatic string bench_file(string name);
    return {"verification/rtl/benches/", name};
  endfunction

  class scoreboard extends nvlsim_scoreboard;
    function new(string path);
      super.new(path);
    endfunction

    virtual function void report(string rule, string message);
      fail_test(message);
    endfunction

    function void conclude(longint unsigned cycle);
      bit passed = finish(cycle);
      if (passed) $display("%s", summary);
      else fail_test(summary);
    endfunction
  endclass
endpackage
