# Completion of fabtap for bash. The build fills in the table from the command's own.
# shellcheck shell=bash

# Sets `kind` and `words` for a command, or for a command and one of its options that takes a value.
_fabtap_table() {
    kind=nothing words=
    case $1 in
    # @TABLE@
    *) return 1 ;;
    esac
}

_fabtap() {
    # Bash also breaks words at = and :, so the line is split afresh. The dot keeps an empty last word.
    local typed kind words
    # shellcheck disable=SC2162 # a backslash must keep its space in the word
    read -a typed <<<"${COMP_LINE:0:COMP_POINT}."
    local last=$((${#typed[@]} - 1)) command=${typed[1]}
    local word=${typed[last]%.}
    local whole=$word head=

    if ((last == 1)); then
        _fabtap_table :commands
        [[ $word == -* ]] && words='--help --version'
    elif [[ $command == help ]]; then
        _fabtap_table :commands
    elif [[ $word == --*=* ]]; then
        _fabtap_table "$command ${word%%=*}"
        head=${word%%=*}= word=${word#*=}
    elif [[ ${typed[last - 1]} == *[\<\>] ]]; then
        kind=files
    elif ! _fabtap_table "$command ${typed[last - 1]}"; then
        _fabtap_table "$command"
        [[ $word == -* || $kind == nothing ]] && kind=words
    fi

    COMPREPLY=()
    case $kind in
    files) compopt -o default; return ;;
    users) words=$(compgen -u) ;;
    interfaces) words=$(command ls /sys/class/net 2>/dev/null; command ls /sys/class/infiniband 2>/dev/null) ;;
    defenses) # name:key=value,key=value+name...
        local link=${word##*+}
        if [[ $link == *:* ]]; then _fabtap_table ":defense ${link%%:*}"; else _fabtap_table :defenses; fi
        head+=${word%"${word##*[+:,]}"} word=${word##*[+:,]}
        compopt -o nospace
        ;;
    esac

    # Bash replaces only its own last word, $2, so what stands before that is left out of each reply.
    local match before=${whole%"$2"}
    while read -r match; do
        [[ $match == *= ]] && compopt -o nospace
        match=$head$match
        COMPREPLY+=("${match#"$before"}")
    done < <(compgen -W "$words" -- "$word")
}

complete -F _fabtap fabtap
