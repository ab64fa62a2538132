LIBRARY := $(BUILD)/lib/libcudalat.so
