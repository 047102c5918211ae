# The virtual device: stand-ins for NVIDIA's libraries.
VIRTUAL := $(BUILD)/virtual
VIRTUAL_LINKED := $(VIRTUAL)/libasynccheck-linked.so
VIRTUAL_SMI := $(VIRTUAL)/bin/nvidia-smi
VIRTUAL_LIBRARIES := $(addprefix $(VIRTUAL)/,libcuda.so.1 libcudart.so.13 libcudart.so.12 libcublas.so.13 libcublas.so.12)
VIRTUAL_GENERATED := $(BUILD)/obj/virtual/generated

VIRTUAL_DRIVER := $(call objects,$(wildcard virtual/driver/*/*.c) virtual/models.c virtual/notice.c)
VIRTUAL_RUNTIME := $(call objects,$(filter-out virtual/runtime/version%,$(wildcard virtual/runtime/*.c)) virtual/notice.c)
VIRTUAL_BLAS := $(call objects,$(wildcard virtual/blas/*.c) virtual/notice.c)

all: $(VIRTUAL_LIBRARIES) $(VIRTUAL_LINKED) $(VIRTUAL_SMI)

# Each library's version script picks its exports, so the API's functions need no attribute. A stand-in defines the
# deprecated calls too.
$(foreach part,driver runtime blas linked generated,$(BUILD)/obj/virtual/$(part)/%.o): PROJECT_CFLAGS += \
	$(CUDA_CPPFLAGS) -fvisibility=default -Wno-deprecated-declarations

# virtual_generate(LIBRARY, the toolkit's file of it)
virtual_generate = mkdir -p $(@D) && python3 virtual/generate.py $(1) $(filter %.o,$^) --cc '$(CC)' --toolkit $(CUDA_HOME) \
	--real $(firstword $(wildcard $(CUDA_HOME)/lib64/$(2) $(CUDA_HOME)/lib/$(2)) $(2)) $(addprefix --forwarded ,$(filter %.txt,$^)) \
	$(addprefix --driver ,$(filter %.c,$^)) > $@

$(VIRTUAL_GENERATED)/cuda.c: virtual/generate.py virtual/driver/forwarded.txt $(VIRTUAL_DRIVER)
	$(call virtual_generate,cuda,stubs/libcuda.so)
$(VIRTUAL_GENERATED)/cudart%.c: virtual/generate.py virtual/runtime/forwarded.txt $(VIRTUAL_GENERATED)/cuda.c $(VIRTUAL_RUNTIME) $(BUILD)/obj/virtual/runtime/version%.o
	$(call virtual_generate,cudart,libcudart.so.13)
$(VIRTUAL_GENERATED)/cublas.c: virtual/generate.py $(VIRTUAL_BLAS)
	$(call virtual_generate,cublas,libcublas.so.13)

# The two APIs name alike types differently, and the generated calls pass them on as they are.
$(VIRTUAL_GENERATED)/%.o: $(VIRTUAL_GENERATED)/%.c
	$(COMPILE) -Wno-incompatible-pointer-types -Wno-int-conversion -Wno-enum-conversion -Wno-pointer-sign -c $< -o $@

# Calls within a library bind to it, or the checker would see them twice. NVIDIA's driver has no symbol versions,
# and its other libraries have one, named as they are.
$(VIRTUAL)/libcuda.so.1: $(VIRTUAL_DRIVER) $(VIRTUAL_GENERATED)/cuda.o $(LOG_WRITER) $(ENGINE)
$(VIRTUAL)/libcudart.so.13: $(VIRTUAL_RUNTIME) $(BUILD)/obj/virtual/runtime/version13.o $(VIRTUAL_GENERATED)/cudart13.o
$(VIRTUAL)/libcudart.so.12: $(VIRTUAL_RUNTIME) $(BUILD)/obj/virtual/runtime/version12.o $(VIRTUAL_GENERATED)/cudart12.o
$(VIRTUAL)/libcublas.so.13 $(VIRTUAL)/libcublas.so.12: $(VIRTUAL_BLAS) $(VIRTUAL_GENERATED)/cublas.o
$(filter-out %/libcuda.so.1,$(VIRTUAL_LIBRARIES)): $(call objects,log/common/shield.c) $(ENGINE) $(VIRTUAL)/libcuda.so.1
$(VIRTUAL_LIBRARIES):
	@mkdir -p $(@D)
	echo '$(filter-out libcuda.so.1,$(@F)) { global: cu*; __cuda*; asynccheck_virtual_*; local: *; };' > $(VIRTUAL_GENERATED)/$(@F).map
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(@F),--version-script=$(VIRTUAL_GENERATED)/$(@F).map,-rpath,'$$ORIGIN' \
		-Wl,-Bsymbolic,--gc-sections,--as-needed,-z,defs,-z,nodelete $^ $(ENGINE_LIBS) -o $@

# What is served inside libraries that the program links itself. With no version, a symbol answers for every version.
$(VIRTUAL_LINKED): $(call objects,$(wildcard virtual/linked/*.c) virtual/notice.c) $(LOG_WRITER) $(ENGINE) $(VIRTUAL)/libcuda.so.1
	echo '{ global: curand*; __gmon_start__; read; readv; pread*; fread; write; writev; pwrite*; fwrite; local: *; };' > $(VIRTUAL_GENERATED)/$(@F).map
	$(CC) -shared $(LDFLAGS) -Wl,--version-script=$(VIRTUAL_GENERATED)/$(@F).map,-rpath,'$$ORIGIN' \
		-Wl,--gc-sections,--as-needed,-z,defs,-z,nodelete $^ $(ENGINE_LIBS) -o $@

$(VIRTUAL_SMI): $(call objects,virtual/smi.c virtual/models.c)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ -o $@
