"""What passes between a caller, its supervisor and a call's process.

The caller sends HEADER to the supervisor, then a pickled call, which the call's process reads for itself and
answers with a pickle. Once that process and all its children are dead, the supervisor repeats the header's
token. So a reply that is not followed by its own token is never believed. If the process ends in any other way,
the supervisor writes REASON_MARK and why on standard error, and exits, since the pipes may hold half a message.
"""

import struct

TOKEN_BYTES = 16
HEADER = struct.Struct(f"dd{TOKEN_BYTES}s")  # seconds, bytes of memory, token
REASON_MARK = "\0"
ANSWERED = 93  # an exit code; not 0, which is what a call's own os._exit would most likely say

# Lines of a call's output that are meant for the caller.
END_MARK = "\x1ebench: end"
PROGRESS_MARK = "\x1ebench: progress "
