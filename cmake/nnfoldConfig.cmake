# What find_package(nnfold) reads. The library is static, so whoever links it also links OpenMP.
include(CMakeFindDependencyMacro)
find_dependency(OpenMP COMPONENTS CXX)
include(${CMAKE_CURRENT_LIST_DIR}/nnfoldTargets.cmake)
