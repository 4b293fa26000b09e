# The programs that bench.py and live.py run beside fabtap.

add_executable(pcap_loop pcap_loop.c)
target_link_libraries(pcap_loop PRIVATE PkgConfig::PCAP)

add_executable(tile tile.c)
target_link_libraries(tile PRIVATE test_support)

add_executable(ring ring.c)
target_link_libraries(ring PRIVATE test_support)

add_executable(offer offer.c)
target_link_libraries(offer PRIVATE test_support)

add_executable(fleet fleet.c)
target_link_libraries(fleet PRIVATE test_support)
