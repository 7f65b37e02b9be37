# What every program has besides jq's library. A definition cannot call the one that it replaces, except by an alias.

def _jq_fromdate: fromdateiso8601;
# An event's time has a fraction of a second, which jq refuses.
def fromdateiso8601: _parse_rfc3339 // _jq_fromdate;
def fromdate: fromdateiso8601;

# The envelope is not read from a file.
def input_line_number: 0;
def input_filename: null;
