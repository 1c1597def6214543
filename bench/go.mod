module github.com/reins-dev/reins/bench

go 1.26.0

require github.com/reins-dev/reins v0.0.0

replace github.com/reins-dev/reins => ../
