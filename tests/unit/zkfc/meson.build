unit_tests += {'controller': [files('test_controller.c', '../../../rm/zkfc/controller.c'), []]}
