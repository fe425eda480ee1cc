# cmake --install, find_package(nnfold), and the archive that cpack makes.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nnfold)
install(TARGETS nnfold EXPORT nnfoldTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY src/api/nnfold TYPE INCLUDE)
install(EXPORT nnfoldTargets NAMESPACE nnfold:: DESTINATION ${package_folder})
write_basic_package_version_file(nnfoldConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/nnfoldConfig.cmake ${PROJECT_BINARY_DIR}/nnfoldConfigVersion.cmake DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

if(NNFOLD_BUILD_TOOL)
  install(TARGETS nnfold_tool EXPORT nnfoldTargets)
  set_target_properties(nnfold_tool PROPERTIES EXPORT_NAME tool)
  # Only on request and in the archive: in a shared prefix, the link would replace ncnn's own tool.
  install(FILES ${PROJECT_BINARY_DIR}/ncnnoptimize TYPE BIN COMPONENT ncnnoptimize EXCLUDE_FROM_ALL)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} nnfold ALL / ${PROJECT_BINARY_DIR} nnfold ncnnoptimize /)
  include(CPack)
endif()
