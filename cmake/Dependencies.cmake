# Finds the libraries, and names the package that holds each missing one.

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  message(FATAL_ERROR "pkg-config is missing. On Debian or Ubuntu: apt install pkg-config")
endif()
find_package(Threads REQUIRED)

set(missing_packages "")
macro(fabtap_need name module package)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${module})
  if(NOT ${name}_FOUND)
    string(APPEND missing_packages " ${package}")
  endif()
endmacro()

fabtap_need(PCAP libpcap libpcap-dev)
fabtap_need(NDPI libndpi libndpi-dev)
fabtap_need(FFTW fftw3 libfftw3-dev)
fabtap_need(JANSSON jansson libjansson-dev)
fabtap_need(ZLIB zlib zlib1g-dev)
fabtap_need(ZSTD libzstd libzstd-dev)
fabtap_need(MICROHTTPD libmicrohttpd libmicrohttpd-dev)
fabtap_need(SODIUM libsodium libsodium-dev)
fabtap_need(ICU icu-uc libicu-dev)
find_library(CSV_LIBRARY csv) # it has no pkg-config file
if(NOT CSV_LIBRARY)
  string(APPEND missing_packages " libcsv-dev")
endif()
if(FABTAP_TESTS)
  fabtap_need(CMOCKA cmocka libcmocka-dev)
endif()
if(missing_packages)
  message(FATAL_ERROR "Libraries are missing. On Debian or Ubuntu: apt install${missing_packages}")
endif()

# Holds the lock that lets two threads plan transforms at once; it has no pkg-config file of its own.
find_library(FFTW_THREADS fftw3_threads HINTS ${FFTW_LIBRARY_DIRS} REQUIRED)

set(FABTAP_LIBRARIES PkgConfig::PCAP PkgConfig::NDPI ${FFTW_THREADS} PkgConfig::FFTW PkgConfig::JANSSON
    PkgConfig::ZLIB PkgConfig::ZSTD PkgConfig::SODIUM PkgConfig::MICROHTTPD PkgConfig::ICU ${CSV_LIBRARY}
    Threads::Threads m)
