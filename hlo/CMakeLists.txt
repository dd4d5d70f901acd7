convcheck_library(hlo convcheck_base Eigen3::Eigen)
