# Writes the file PROGRAM into the source file OUTPUT. Run it with cmake -P.
file(READ ${PROGRAM} digits HEX)
file(SIZE ${PROGRAM} size)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
file(WRITE ${OUTPUT} "#include \"protocols/stages/user/host_runner.hpp\"\n\n"
                     "std::string_view tactus::protocols::runner_bytes() { return {\"${bytes}\", ${size}}; }\n")
