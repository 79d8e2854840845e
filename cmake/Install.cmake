include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenfuse)
install(TARGETS tenfuse EXPORT tenfuse)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT tenfuse NAMESPACE tenfuse:: FILE tenfuseConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tenfuseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenfuseConfigVersion.cmake DESTINATION ${package_folder})
