add_library(xtcTrainer STATIC Bench.cpp Feeder.cpp Inference.cpp Log.cpp
            Metrics.cpp Model.cpp Profile.cpp Progress.cpp RunFolder.cpp
            RunSolver.cpp Step.cpp StopRequest.cpp Train.cpp)
target_link_libraries(xtcTrainer PUBLIC xtcData xtcExecutor
                      PRIVATE nlohmann_json::nlohmann_json)
