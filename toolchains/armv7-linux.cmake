# 32-bit ARM boards and phones. Only the kernels get NEON flags, so a CPU without it gets a message and no SIGILL.
set(CMAKE_SYSTEM_PROCESSOR armv7-a)
set(nnfold_triple arm-linux-gnueabihf)
set(nnfold_qemu qemu-arm)
include(${CMAKE_CURRENT_LIST_DIR}/static-linux.cmake)
