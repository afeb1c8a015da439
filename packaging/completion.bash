# shellcheck shell=bash
# Bash completion for cpctrace. Commands, options and what they take are read from --help, and
# event names from `cpctrace events`, so this file lists none of them.

# Usage: _cpctrace_offer PREFIX <CANDIDATES
# Names are data: `compgen -W` would expand them.
_cpctrace_offer() {
    local candidate
    while IFS= read -r candidate; do
        [[ $1$candidate == "$cur"* ]] && COMPREPLY+=("$1$candidate")
    done
}

_cpctrace_events() {
    "$program" events --format=csv 2>/dev/null | sed '1d; s/,.*//' | uniq
}

# In D text that has got as far as an event's name, or its mode.
_cpctrace_probes() {
    [[ $cur =~ ^(.*cpc:::)([[:alnum:]_.]*)(-[[:alpha:]]*)?$ ]] || return 0
    local start=${BASH_REMATCH[1]} event=${BASH_REMATCH[2]} mode=${BASH_REMATCH[3]}
    local rest=COUNT
    if [[ $mode ]]; then
        _cpctrace_offer "$start$event" < <(printf -- '-%s-\n' user kernel all)
    else
        _cpctrace_offer "$start" < <(_cpctrace_events | sed 's/$/-/')
        rest=MODE-COUNT
    fi
    # After a sole candidate, readline would close the quote. This one also shows what comes next.
    ((${#COMPREPLY[@]} != 1)) || COMPREPLY+=("${COMPREPLY[0]}$rest")
}

_cpctrace_programs() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -c -- "$cur")
}

# Usage: _cpctrace_argument WHAT_THE_HELP_CALLS_IT
_cpctrace_argument() {
    local list=${cur%"${cur##*[,=]}"}
    case $1 in
    *\|*) _cpctrace_offer "$list" < <(tr '|' '\n' <<<"$1" | grep '^[a-z]') ;;
    EVENT*) _cpctrace_offer "$list" < <(_cpctrace_events) ;;
    CLAUSES) _cpctrace_probes ;;
    PID) _cpctrace_offer '' < <(cd /proc && compgen -G '[0-9]*') ;;
    COMMAND) _cpctrace_programs ;;
    FILE) _filedir ;;
    FOLDER) _filedir -d ;;
    *.er) _filedir er ;;
    esac
}

# Usage: _cpctrace_operands POSITION_OF_THE_FIRST
_cpctrace_operands() {
    local usage=${help%%$'\n'*}
    if [[ ! $command ]]; then
        _filedir
    elif [[ $usage == *COMMAND* ]]; then
        if (($1 == cword)); then _cpctrace_programs; else _filedir; fi
    elif [[ $usage == *PATTERN* ]]; then
        _cpctrace_argument EVENT
    else
        _cpctrace_argument "${usage##* }"
    fi
}

_cpctrace() {
    # shellcheck disable=SC2034  # _init_completion sets prev.
    local cur prev words cword program command='' help commands option argument at
    _init_completion -n := || return
    program=${words[0]/#\~\//$HOME/}
    help=$("$program" --help 2>/dev/null) || return
    commands=$(sed -n '/^Commands/,$s/^  \([a-z]*\) .*/\1/p' <<<"$help")
    if [[ $cur != -* && ($cword == 1 || ${words[1]} == help) ]]; then
        _cpctrace_offer '' <<<"$commands"
        return 0
    fi
    if grep -qxF -- "${words[1]}" <<<"$commands"; then
        command=${words[1]}
        help=$("$program" "$command" --help)
    fi

    local -A takes=([--help]='')
    while read -r option argument; do
        takes[$option]=$argument
    done < <(sed -nE 's/^  (-[-[:alnum:]]+)[ =]?([^ ]*).*/\1 \2/p' <<<"$help")

    for ((at = ${#command} ? 2 : 1; at < cword; at++)); do
        option=${words[at]}
        if [[ $option == -- ]]; then
            _cpctrace_operands $((at + 1))
            return 0
        elif [[ $option != -?* ]]; then
            # What follows a command is that command's.
            [[ $command && ${help%%$'\n'*} == *COMMAND* ]] || continue
            _cpctrace_operands "$at"
            return 0
        fi
        # In -qn, the last letter takes the argument.
        [[ ${takes[$option]+known} || $option == --* ]] || option=-${option: -1}
        if [[ ${takes[$option]-} ]] && ((++at == cword)); then
            _cpctrace_reply "${takes[$option]}"
            return 0
        fi
    done

    if [[ $cur == --*=* ]]; then
        option=${cur%%=*} cur=${cur#*=}
        _cpctrace_reply "${takes[$option]-}"
    elif [[ $cur == -* ]]; then
        _cpctrace_offer '' < <(printf '%s\n' "${!takes[@]}")
    else
        _cpctrace_operands "$cword"
    fi
    return 0
}

# Bash replaces only the text after an open quote, or else after the last colon or equals sign.
_cpctrace_reply() {
    local kept=''
    if [[ $cur == [\'\"]* ]]; then
        cur=${cur:1}
    else
        kept=${cur%"${cur##*[:=]}"}
    fi
    _cpctrace_argument "$1"
    COMPREPLY=("${COMPREPLY[@]#"$kept"}")
}

complete -F _cpctrace cpctrace
