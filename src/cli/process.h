#pragma once

namespace nnfold::cli {

// Settings that a command may make for its whole process, and a library may not.
void set_up_process();

}  // namespace nnfold::cli
