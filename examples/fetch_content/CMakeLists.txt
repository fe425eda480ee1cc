# Builds nnfold from a git URL as part of another project: cmake -S . -B build -DNNFOLD_URL=URL -DNNFOLD_TAG=TAG
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(nnfold GIT_REPOSITORY ${NNFOLD_URL} GIT_TAG ${NNFOLD_TAG})
FetchContent_MakeAvailable(nnfold)

# Your own targets go here, and link nnfold::nnfold.
enable_testing()
add_subdirectory(.. examples)
