# Builds the benches with Verilator. `make cosim` in the project's root runs this, from there.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
OUT := $(TARGET)/cosim
DESIGNS := verification/rtl/designs
BENCHES := verification/rtl/benches
PACKAGE := verification/c/sv/nvlsim_pkg.sv

BASE := $(DESIGNS)/bug_pkg.sv $(BENCHES)/bench_pkg.sv
link = $(BASE) $(DESIGNS)/formats/$1/format_pkg.sv $(DESIGNS)/link_pkg.sv $(BENCHES)/packets_pkg.sv
# A waveform holds only the signals of the bench's top module.
SIGNALS := --trace-depth 1 --trace-structs --trace-max-width 4096
VCD := --trace $(SIGNALS)
FST := --trace-fst $(SIGNALS)

allocator.args := $(DESIGNS)/bug_pkg.sv $(BENCHES)/allocator_bench.sv
reduce.args := $(VCD) $(BASE) $(BENCHES)/reduce_bench.sv
switch.args := $(VCD) $(BASE) $(DESIGNS)/switch_pkg.sv $(BENCHES)/switch_bench.sv
link.args := $(FST) $(call link,default) $(BENCHES)/link_bench.sv
link-crc32.args := $(VCD) $(call link,crc32) -GFORMAT='"crc32"' $(BENCHES)/link_bench.sv
self-test.args := verification/c/tests/self_test.sv
fabric.args := $(call link,default) $(BENCHES)/fabric_bench.sv

ALL := link link-crc32 fabric switch reduce allocator self-test
SOURCES := $(PACKAGE) $(wildcard $(DESIGNS)/*.sv $(DESIGNS)/formats/*/*.sv $(BENCHES)/*.sv) $(self-test.args)
top = $(if $(filter self-test,$*),self_test,tb)

.PHONY: all lint $(ALL)
all: lint $(ALL)

LINT := verilator --lint-only -Wall -y $(DESIGNS) $(DESIGNS)/bug_pkg.sv
lint:
	@$(LINT) $(DESIGNS)/reduce_unit.sv
	@$(LINT) $(DESIGNS)/switch_pkg.sv $(DESIGNS)/switch4.sv
	@for format in $(DESIGNS)/formats/*/format_pkg.sv; do \
	    $(LINT) $$format $(DESIGNS)/link_pkg.sv $(DESIGNS)/link_end.sv || exit; done

$(ALL): %: $(OUT)/%/Vtb

# The shared library can change without a bench being built again.
$(OUT)/%/Vtb: $(SOURCES) verification/rtl/Makefile
	@echo "verilator $*"
	@mkdir -p $(@D)
	@MAKEFLAGS= verilator --binary --top-module $(top) --prefix Vtb --Mdir $(@D) \
	    -y $(DESIGNS) -y $(BENCHES) $(PACKAGE) $($*.args) \
	    -MAKEFLAGS "OPT_FAST=-O1 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0" \
	    -LDFLAGS "-L$(TARGET)/debug -Wl,-rpath,$(TARGET)/debug -lnvlsim" >$(@D)/build.log
	@touch $@
