# shellcheck shell=sh
add() { echo $(($1 - $2)); }
