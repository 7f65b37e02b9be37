# What is an error in jq and worked in jaq. A program gets these only on an event where it has failed without them.

def _jq_join($separator): join($separator);
def join($separator): map(if type == "array" or type == "object" then tojson end) | _jq_join($separator);

def _jq_tonumber: tonumber;
def tonumber: if type == "string" then trim end | _jq_tonumber;

def _jq_toboolean: toboolean;
def toboolean: if type == "string" then trim end | _jq_toboolean;

def _jq_from_entries: from_entries;
def from_entries: map(if .key | type == "number" or type == "boolean" then .key |= tostring end) | _jq_from_entries;
def with_entries(f): to_entries | map(f) | from_entries;

def _jq_has($key): has($key);
def has($key): try _jq_has($key) catch false;

def _jq_limit($count; f): limit($count; f);
def limit($count; f): _jq_limit([$count, 0] | max; f);

# `%.f` is a fraction of a second with its point, `%f` one without, and `%:z` an offset with a colon.
def _jq_strptime($format): strptime($format);
def strptime($format):
  (if $format | test("%\\.?\\d?f") then capture("^(?<before>.*\\d)(?<fraction>\\.\\d+)(?<after>\\D.*|)$") else empty end
    // {before: ., fraction: ".0", after: ""}) as $parts
  | $parts.before + $parts.after
  | _jq_strptime($format | gsub("%\\.\\d?f|\\.%\\d?f"; "") | gsub("%:z"; "%z"))
  | .[5] += ("0" + $parts.fraction | _jq_tonumber);

def _jq_strftime($format): strftime($format);
def strftime($format):
  (if type == "array" then .[5] end | . - floor | [. * 1e6 | round, 999999] | min + 1e6 | tostring[1:] + "000") as $digits
  | _jq_strftime(
      $format
      | gsub("%(?<point>\\.?)(?<width>\\d?)f";
          (if .width == "" then $digits | sub("0+$"; "") else $digits[:.width | _jq_tonumber] end) as $shown
          | if $shown != "" then .point + $shown elif .point == "" then "0" else "" end)
      | gsub("%:z"; "+00:00")
      | gsub("%Q"; "UTC"));
def strflocaltime($format): strftime($format);
