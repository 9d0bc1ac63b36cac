# Writes the types and constants of the extensions' headers into the module GASPIX. Run it with
# bindings.awk. Each enumerator and each declaration of fields has a line of its own.

BEGIN {
	# C's macros have no type.
	constants["GASPI_TAG_NULL"] = "gaspi_tag_t 0"
	constants["GASPIX_EQ_NONE"] = "gaspix_eq_t 0"
	constants["GASPIX_ANY_RANK"] = "gaspi_rank_t -1"
	constants["GASPIX_LOCK_SIZE"] = "gaspi_size_t 64"
}

# Leaves the lines up to the closing brace in `lines`, without comments. Returns the type's name.
function read_body(lines,    line) {
	for (line_count = 0; (getline line) > 0 && line !~ /^}/;) {
		gsub(/^ +|[,;]? *(\/\*.*)?$/, "", line)
		if (line != "")
			lines[++line_count] = line
	}
	gsub(/^} |;$/, "", line)
	return line
}

function print_enumeration(    lines, type, i) {
	type = read_body(lines)
	fortran_types[type] = "integer(gaspi_int)"
	print "\n  enum, bind(C) ! " type
	for (i = 1; i <= line_count; i++)
		print "    enumerator :: " lines[i]
	print "  end enum"
}

function print_components(declaration,    fields, type, field, zero, total, i) {
	total = split(declaration, fields, ", ")
	match(fields[1], / [^ ]+$/)
	type = fortran_type(substr(fields[1], 1, RSTART - 1))
	fields[1] = substr(fields[1], RSTART + 1)
	zero = type ~ /^type/ ? substr(type, 6, length(type) - 6) "()" : 0
	for (i = 1; i <= total; i++) {
		field = fields[i]
		sub(/\[/, "(", field)
		sub(/\]/, ")", field)
		if (sub(/^\*/, "", field))
			print "    type(c_ptr) :: " field " = c_null_ptr"
		else
			print "    " type " :: " field " = " zero
	}
}

function print_structure(    lines, type, i) {
	type = read_body(lines)
	fortran_types[type] = "type(" type ")"
	print "\n  type, bind(C) :: " type
	for (i = 1; i <= line_count; i++)
		print_components(lines[i])
	print "  end type"
}

module == "GASPIX" && /^(typedef|#define [A-Z_]+ )/ {
	end_interface()
	if ($0 == "typedef enum {")
		print_enumeration()
	else if ($0 == "typedef struct {")
		print_structure()
	else if (/^typedef unsigned long [a-z_]+;$/)
		print "\n  integer, parameter :: " substr($4, 1, length($4) - 1) " = c_long"
	else if (match($0, /^typedef [a-z]+ \(\*[a-z_]+\)/) && split($0, words, /[*)]/))
		fortran_types[words[2]] = "type(c_funptr)"
	else if ($2 in constants && split(constants[$2], words, " "))
		print "  integer(" words[1] "), parameter :: " $2 " = " words[2]
	else
		fail("fortran/types.awk cannot translate " $0)
}
