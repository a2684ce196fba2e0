/* Readiness, for a service manager that waits for it (systemd's Type=notify). */
#ifndef RM_BASE_READY_H
#define RM_BASE_READY_H

/* Says that the daemon has started. Does nothing unless $NOTIFY_SOCKET is set. */
void notify_ready(void);

#endif
