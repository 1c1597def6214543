#!/bin/sh
. ./add.sh
sum=$(add 2 3)
[ "$sum" = 5 ] || { echo "add 2 3 gave $sum"; exit 1; }
echo ok
