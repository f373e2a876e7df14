module throttle

go 1.19
