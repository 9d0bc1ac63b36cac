# Parses the prototypes of the public headers. The script that is run with this one defines
# on_function(), which sees each function in these variables:
#   name, result                  such as "gaspi_wait" and "gaspi_return_t"
#   count, types[], parameters[]  from 1; a pointer's type ends with " *", and "..." has no name

function fail(message) {
	print FILENAME ": " message >"/dev/stderr"
	exit 1
}

function join(list, items,    i, text) {
	for (i = 1; i <= items; i++)
		text = text (i > 1 ? ", " : "") list[i]
	return text
}

# Breaks a long line after commas. `continuation` ends each part but the last.
function print_wrapped(line, continuation) {
	while (length(line) > 100 && match(substr(line, 1, 98), /.*, /)) {
		print substr(line, 1, RLENGTH - 1) continuation
		line = "        " substr(line, RLENGTH + 1)
	}
	print line
}

function parse_prototype(text,    i) {
	gsub(/ +/, " ", text)
	if (!match(text, / gaspix?_[a-z_]+\([^()]*\);$/))
		fail("cannot parse " text)
	result = substr(text, 1, RSTART - 1)
	name = substr(text, RSTART + 1, index(text, "(") - RSTART - 1)
	gsub(/^.*\( ?(void\);)?|\);$/, "", text)
	count = split(text, types, ", ")
	for (i = 1; i <= count; i++) {
		parameters[i] = ""
		if (match(types[i], / \/\*[a-z_]+\*\/$/)) {
			parameters[i] = substr(types[i], RSTART + 3, RLENGTH - 5)
			types[i] = substr(types[i], 1, RSTART - 1)
		} else if (types[i] != "...") {
			fail("a parameter of " name " lacks its name in a comment")
		}
	}
}

FILENAME ~ /\.h$/ && /^(gaspi_[a-z_]+|void)( |$)/ {
	declaration = $0
	while (declaration !~ /;$/ && (getline) > 0)
		declaration = declaration " " $0
	if (declaration ~ / pgaspi_/)
		next
	parse_prototype(declaration)
	on_function()
}
