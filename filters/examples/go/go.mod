module example/pick

go 1.24
