convcheck_library(generators convcheck_oracle convcheck_rewrites rapidcheck)
file(GLOB attribute_sources CONFIGURE_DEPENDS "attributes/*.cc")
target_sources(convcheck_generators PRIVATE ${attribute_sources})
