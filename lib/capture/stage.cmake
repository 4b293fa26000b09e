# Each record's place waits for the length of the one before. Vectors would make that wait twice as long.
set_source_files_properties(capture/pcap.c capture/pcapng.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
