import java.util.List;
import java.util.Scanner;
import org.apache.hadoop.ha.ActiveStandbyElector;
import org.apache.hadoop.yarn.proto.YarnServerResourceManagerServiceProtos.ActiveRMInfoProto;
import org.apache.zookeeper.ZooDefs;

/**
 * Runs Hadoop's elector as its ResourceManager does, and prints what the elector tells it.
 *
 * <p>Arguments: SERVERS CLUSTER-ID RM-ID. Commands on standard input: join, quit, abandon (leaves
 * the breadcrumb) and leader.
 */
public final class Elector implements ActiveStandbyElector.ActiveStandbyElectorCallback {
    private static final int SESSION_TIMEOUT_MS = 60_000;
    private static final int RETRIES = 3;

    public static void main(String[] args) throws Exception {
        var elector = new ActiveStandbyElector(args[0], SESSION_TIMEOUT_MS,
                "/yarn-leader-election/" + args[1], ZooDefs.Ids.OPEN_ACL_UNSAFE, List.of(),
                new Elector(), RETRIES, null);
        var self = ActiveRMInfoProto.newBuilder().setClusterId(args[1]).setRmId(args[2]).build();
        elector.ensureParentZNode();
        for (var commands = new Scanner(System.in); commands.hasNext();) {
            String command = commands.next();
            switch (command) {
                case "join" -> elector.joinElection(self.toByteArray());
                case "leader" -> System.out.println("leader " + describe(elector.getActiveData()));
                case "quit", "abandon" -> {
                    System.out.println("leaving");
                    elector.quitElection(command.equals("abandon"));
                }
                default -> throw new IllegalArgumentException(command);
            }
        }
    }

    private static String describe(byte[] data) {
        try {
            var info = ActiveRMInfoProto.parseFrom(data);
            return info.getRmId() + " of " + info.getClusterId();
        } catch (java.io.IOException malformed) {
            return malformed.toString();
        }
    }

    @Override
    public void becomeActive() {
        System.out.println("active");
    }

    @Override
    public void becomeStandby() {
        System.out.println("standby");
    }

    @Override
    public void enterNeutralMode() {
        System.out.println("neutral");
    }

    @Override
    public void notifyFatalError(String message) {
        System.out.println("fatal " + message);
    }

    @Override
    public void fenceOldActive(byte[] breadcrumb) {
        System.out.println("fence " + describe(breadcrumb));
    }
}
