.PHONY: all install package sanitized packages demo test unit e2e lint fuzz bench clean
.NOTPARALLEL:

all: build/build.ninja
	@cmake --build build

install: all
	@cmake --install build --prefix "$(or $(PREFIX),/usr/local)"

package:
	@tools/install-packages build package
	@$(MAKE) --no-print-directory all
	@packaging/make-deb

sanitized: build/sanitized/build.ninja
	@cmake --build build/sanitized

build/build.ninja:
	@tools/configure build

build/sanitized/build.ninja:
	@tools/configure build/sanitized -DCPCTRACE_SANITIZE=ON

packages:
	@tools/install-packages build

demo: packages all
	@demo/run

test:
	@tools/install-packages build package test
	@$(MAKE) --no-print-directory unit e2e

unit: sanitized
	@ctest --test-dir build/sanitized --output-on-failure --parallel $$(nproc) --timeout 120

e2e: all
	@tools/run-e2e

lint:
	@tools/install-packages build test lint
	@$(MAKE) --no-print-directory sanitized
	@tools/lint

fuzz:
	@tools/install-packages build test fuzz
	@tests/fuzz/run $(or $(TARGET),all) $(SECONDS)

bench: packages all
	@tools/install-packages bench
	@bench/run $(CASES)

clean:
	rm -rf build
