# Compiler settings for all of nnfold's own targets. None of them reaches a project that links nnfold.
function(nnfold_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20
    CXX_STANDARD_REQUIRED ON
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PRIVATE
    ${nnfold_SOURCE_DIR} ${nnfold_SOURCE_DIR}/src ${nnfold_SOURCE_DIR}/src/api)
  target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
  # GCC 12 sees overlaps in std::string that are not there (its bug 105329), hence -Wno-restrict.
  # A contracted multiply-add would make the written bytes depend on the CPU.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -ffunction-sections
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-psabi;-Wno-restrict>"
    $<$<BOOL:${NNFOLD_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# Gives a target the include paths and definitions of header-only libraries without making them dependencies of
# the installed package.
function(nnfold_use_headers target)
  foreach(library IN LISTS ARGN)
    target_include_directories(${target} SYSTEM PRIVATE $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
    target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${library},INTERFACE_COMPILE_DEFINITIONS>)
  endforeach()
endfunction()
