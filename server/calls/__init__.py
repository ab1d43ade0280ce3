"""A call, the registry of calls, and admission. Nothing here knows a protocol."""
