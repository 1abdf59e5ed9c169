# shellcheck shell=bash
# Completes commands and flags from seam's own help, and otherwise file names.
_seam() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices=$("$1" --help | sed -n '/^Subcommands/,$s/^  \([a-z]\+\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help | grep -o '^  -[^ ]*' | grep -o -- '--[a-z0-9_-]*')
  elif [[ $3 == --target ]]; then
    choices=$("$1" info --target '?' 2>&1 | sed 's/.*choose from//; s/,//g')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _seam seam
