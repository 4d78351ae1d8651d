.PHONY: doc-commands slow slow-examples slow-doc-commands properties
.PHONY: run test lint bench instructions validate docs examples snapshots header install c-test waves mutants cosim python

# The main job: an all-reduce sweep on a DGX H100.
run:
	cargo run --release --locked -- collective all-reduce --system dgx-h100 -b 8 -e 8G -f 2

test:
	cargo test --workspace --locked

# Runs the commands of the README and docs/. For some pages only: make doc-commands PAGE=faults
doc-commands:
	cargo test --workspace --locked --test cli manual:: -- --ignored --skip the_slow_commands --nocapture

# What takes too long for CI.
slow: slow-doc-commands slow-examples properties studies slurm

slow-doc-commands:
	cargo test --workspace --locked --test cli the_slow_commands -- --ignored --nocapture

# The property tests, with seeds other than that of `make test`. Only that seed has to hit every bin.
SEEDS = $(shell seq 2 11)
PROPERTIES = properties:: any_switch_delivers both_deliver_on _the_host any_text_gives text_stays_text quantities_read_back
properties:
	for seed in $(SEEDS); do echo "seed $$seed"; PROPTEST_RNG_SEED=$$seed \
	    cargo test --workspace --locked --quiet --tests -- $(PROPERTIES) --skip every_bin || exit; done

# Checks that GTKWave's fst2vcd reads our waveforms.
waves:
	cargo test --workspace --locked --test cli fst2vcd -- --ignored

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --features nvlsim-python/python --locked -- -D warnings
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir "$${CARGO_TARGET_DIR:-target}" --all-targets -- -D warnings

# Set BOOKSIM to a BookSim 2 executable to measure it side by side. For some parts only: make bench PARTS="job threads"
bench:
	cargo build --release --locked
	NVLSIM="$${CARGO_TARGET_DIR:-target}/release/nvlsim" cargo bench --locked --profile dev --bench speed -- $(PARTS)

# Fails if a packet takes over 10% more instructions than is accepted. It needs Valgrind.
instructions:
	cargo run --release --locked --package nvlsim-fabric --example instructions

# Scores the presets against published measurements, and rewrites the tables and the plot of
# docs/validation.md. To score only some series and write nothing: make validate ARGS="h100 8g"
ARGS = --docs docs
validate:
	cargo run --release --locked --package nvlsim-validation -- $(ARGS)

# Regenerates docs/parameters.md and docs/scenario.schema.json.
docs:
	UPDATE_DOCS=1 cargo test --workspace --locked --test cli parameter_reference

# Checks the scenarios in examples/ against their snapshots. It reuses what `make test` built.
SLOW_EXAMPLES = examples/studies/roce-training.toml examples/studies/near-and-far-nic.toml
SNAPSHOT = cargo build --locked --workspace --lib --bins --examples && \
    "$${CARGO_TARGET_DIR:-target}/debug/nvlsim" snapshot
examples:
	$(SNAPSHOT) check $(filter-out $(SLOW_EXAMPLES),$(wildcard examples/*.toml examples/studies/*.toml))

slow-examples:
	$(SNAPSHOT) check $(SLOW_EXAMPLES)

# Runs the worked studies, and redraws the plots of docs/studies.md.
.PHONY: studies
studies:
	cargo build --locked --workspace --lib --bins --examples
	target="$${CARGO_TARGET_DIR:-target}"; for study in examples/studies/*.toml; do \
	    name=$$(basename $$study .toml); \
	    "$$target/debug/nvlsim" sweep $$study --out "$$target/studies/$$name" && \
	    cp "$$target/studies/$$name/plot.svg" docs/studies/$$name.svg || exit; done

# Accepts the present results as the snapshots. Say in the commit why they moved.
snapshots:
	$(SNAPSHOT) update examples
	INSTA_UPDATE=always cargo test --workspace --locked

# Regenerates verification/c/include/nvlsim.h.
header:
	UPDATE_DOCS=1 cargo test --locked --package nvlsim-c the_header_is_current

# Installs the command, libnvlsim, its header and its SystemVerilog package under PREFIX, which is
# ~/.local by default. PROFILE=dev installs the debug build.
install:
	verification/c/install.sh

# Installs to a temporary folder, and there builds and runs the C example.
c-test:
	verification/c/tests/installed.sh

# Mutation testing, which needs cargo-mutants. For some groups only: make mutants GROUPS="crc credit"
GROUPS = crc flit-crc replay credit link islip oldest pim requests wavefront engine arithmetic
mutants:
	for group in $(GROUPS); do verification/mutants.sh $$group || exit; done

# Runs the SystemVerilog designs against the model, clean and with each seeded bug. It needs Verilator.
# With an example, Cargo picks the features that the tests use, and so reuses what `make test` built.
cosim:
	cargo build --locked --workspace --lib --bins --examples
	$(MAKE) --no-print-directory -j2 -f verification/rtl/Makefile
	verification/rtl/cosim.sh

# Builds the Python wheel, and tests it in a clean virtual environment. It needs Icarus Verilog.
python:
	verification/python/check.sh

# Runs sweeps through a one-node Slurm that it starts and stops. It needs root, slurm-wlm and munge.
.PHONY: slurm
slurm:
	cargo build --locked --package nvlsim
	tests/slurm.sh "$${CARGO_TARGET_DIR:-target}/debug/nvlsim"

# Fuzzes the parsers. It needs cargo-fuzz. For some only, and longer: make fuzz TARGETS=chakra FUZZ_SECONDS=3600
.PHONY: fuzz
TARGETS = $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs)))
FUZZ_SECONDS = 90
fuzz:
	for target in $(TARGETS); do mkdir -p fuzz/corpus/$$target && \
	    cargo fuzz run --sanitizer none --debug-assertions $$target fuzz/corpus/$$target $$(find fuzz/seeds -type d -name $$target) \
	    -- -max_total_time=$(FUZZ_SECONDS) -rss_limit_mb=1024 -timeout=10 -max_len=8192 || exit; done
