# Fails if FILE defines an external symbol that does not match the pattern ALLOWED.
execute_process(COMMAND ${NM} ${OPTIONS} --demangle --defined-only --extern-only ${FILE}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[][;]" "" listing "${listing}")
string(REGEX MATCHALL "[^\n]+" symbols "${listing}")
if(NOT symbols)
  message(FATAL_ERROR "${FILE} defines no symbols")
endif()
list(FILTER symbols EXCLUDE REGEX "${ALLOWED}|\\.o:$")
if(symbols)
  list(JOIN symbols "\n" symbols)
  message(FATAL_ERROR "${FILE} defines:\n${symbols}")
endif()
