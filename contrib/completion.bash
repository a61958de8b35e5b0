# bash completion for numatop. It reads commands, options and choices from --help, so it cannot
# fall behind the program.
_numatop() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=("$1") index help value commands

    for ((index = 1; ; ++index)); do
        # A long list of choices is broken after a bar.
        help=$("${command[@]}" --help 2>/dev/null | sed -z 's/|\n */|/g')
        commands=$(sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
        ((index < COMP_CWORD)) && grep -qxF -e "${COMP_WORDS[index]}" <<<"$commands" || break
        command+=("${COMP_WORDS[index]}")
    done
    for (( ; index < COMP_CWORD; ++index)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        ((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return
    done

    # In the help, an option's value follows its names after one space; its description after more.
    value=$(awk -v option="$previous" '/^  -/ && index("," $1 ",", "," option ",") &&
        substr($0, length($1) + 4, 1) ~ /[^ ]/ {print $2}' <<<"$help")
    local words=''
    case $value in
    *'|'*) words=${value//|/ } ;;
    PID*) words=$(cd /proc && echo [0-9]*) ;;
    '') [[ $current == -* ]] && words=$(awk '/^  -/ {gsub(",", " ", $1); print $1}' <<<"$help") ||
        words=$commands ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _numatop numatop
