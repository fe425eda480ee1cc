# 64-bit ARM boards and phones.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(nnfold_triple aarch64-linux-gnu)
set(nnfold_qemu qemu-aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/static-linux.cmake)
