.PHONY: all unit clean

all:
	@cmake -S . -B build -G Ninja --log-level=WARNING >/dev/null
	@cmake --build build

unit:
	@cmake -S . -B build/sanitized -G Ninja -DCPCTRACE_SANITIZE=ON --log-level=WARNING >/dev/null
	@cmake --build build/sanitized
	@ctest --test-dir build/sanitized --output-on-failure

clean:
	rm -rf build
