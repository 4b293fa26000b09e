#compdef fabtap
# Completion of fabtap for zsh. The build fills in the table from the command's own.

_fabtap_table() {
    reply=()
    case $1 in
    # @TABLE@
    *) return 1 ;;
    esac
}

# _arguments puts options for compadd before the words. A word that ends in = awaits its value.
_fabtap_words() {
    local -a options expl
    zparseopts -D -a options M+: J+: V+: X+: x+: F: o+: 1 2 n
    [[ $1 == *= ]] && options+=(-S '')
    compadd "${options[@]}" -- "$@"
}

# name:key=value,key=value+name...
_fabtap_defenses() {
    local -a reply
    compset -P '*+'
    if [[ $PREFIX == *:* ]]; then
        _fabtap_table ":defense ${PREFIX%%:*}"
        compset -P '*[:,]'
        compadd -S '' -a reply
    else
        _fabtap_table :defenses
        _describe -t defenses defense reply -S ''
    fi
}

_fabtap_interfaces() {
    local -a expl
    _wanted interfaces expl interface compadd -- /sys/class/{net,infiniband}/*(N:t)
}

_fabtap() {
    local -a reply
    if ((CURRENT == 2)) && [[ $PREFIX == -* ]]; then
        _arguments '--help[list the commands]' '--version[show the version]'
    elif ((CURRENT == 2)) || [[ $words[2] == help ]]; then
        _fabtap_table :commands
        _describe -t commands command reply
    elif _fabtap_table $words[2]; then
        local curcontext=${curcontext%:*:*}:fabtap-$words[2]:
        shift words
        ((CURRENT--))
        _arguments -s -S : "${reply[@]}"
    fi
}

_fabtap "$@"
