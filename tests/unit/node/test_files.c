#include <sys/stat.h>
#include <unistd.h>

#include "rm/node/files.h"
#include "rm/node/workdir.h"
#include "tests/unit/node/cases.h"

START_TEST(a_tree_is_removed_without_following_its_links)
{
    write_file("kept/file", "");
    write_file("tree/locked/deep/file", "");
    ck_assert_int_eq(symlink("../kept", "tree/link"), 0);
    ck_assert_int_eq(chmod("tree/locked", 0), 0);
    remove_tree("tree");
    ck_assert(!exists("tree"));
    ck_assert(exists("kept/file"));
}

START_TEST(a_sweep_leaves_what_minirm_did_not_make)
{
    write_file("scratch/00000000000000ab.1.0.1/file", "");
    write_file("scratch/thesis/file", "");
    write_file("scratch/00000000000000ab.tar", "");
    uv_loop_t loop;
    uv_loop_init(&loop);
    workdir_sweep(&loop, SCRATCH_PATH, NULL, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    ck_assert(!exists("scratch/00000000000000ab.1.0.1"));
    ck_assert(exists("scratch/thesis/file"));
    ck_assert(exists("scratch/00000000000000ab.tar"));
}

void add_files_tests(TCase *tests)
{
    tcase_add_test(tests, a_tree_is_removed_without_following_its_links);
    tcase_add_test(tests, a_sweep_leaves_what_minirm_did_not_make);
}
