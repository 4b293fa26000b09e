# Each record's place waits for the length of the one before. Vectors would make that wait twice as long.
set_source_files_properties(input/pcap/pcap.c input/pcap/pcapng.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
