// Runs a list of executions of bnorm or oneDNN, so that no Python comes between them.
#include <bnorm.h>

typedef bnorm_status_t (*execute_t)(const_bnorm_primitive_t, bnorm_stream_t, int,
                                    const bnorm_exec_arg_t *);

typedef struct {
    const_bnorm_primitive_t primitive;
    int nargs;
    const bnorm_exec_arg_t *args;
} execution_t;

bnorm_status_t execute_all(execute_t execute, bnorm_stream_t stream, int count,
                           const execution_t *all) {
    bnorm_status_t status = bnorm_success;
    for (int i = 0; i < count && status == bnorm_success; ++i)
        status = execute(all[i].primitive, stream, all[i].nargs, all[i].args);
    return status;
}
