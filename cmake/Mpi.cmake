# fabtap-mpi: the same program, but its `reduce` spreads files over MPI ranks. Nothing else links MPI.

set(FABTAP_MPI AUTO CACHE STRING "Build fabtap-mpi: ON, OFF, or AUTO for wherever MPI is found")
set_property(CACHE FABTAP_MPI PROPERTY STRINGS AUTO ON OFF)
if(NOT FABTAP_MPI)
  return()
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  set(mpi_sources ${cli_sources} cli/mpi/ranks.c)
  list(FILTER mpi_sources EXCLUDE REGEX "/reduce_alone\\.c$")
  add_executable(fabtap-mpi ${mpi_sources})
  target_link_libraries(fabtap-mpi PRIVATE fabtap_static MPI::MPI_C)
  install(TARGETS fabtap-mpi COMPONENT mpi EXCLUDE_FROM_ALL) # so that the .deb does not depend on MPI
elseif(NOT FABTAP_MPI STREQUAL AUTO)
  message(FATAL_ERROR "MPI is missing. On Debian or Ubuntu: apt install libopenmpi-dev openmpi-bin")
endif()
