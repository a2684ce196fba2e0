import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.ha.HAServiceProtocol;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.RMHAServiceTarget;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** A stock client that stays up. It answers each line, "VERB RM [ARGUMENT]", with one line. */
public class YarnLoad {
  private static final Map<String, YarnLoad> BY_RM = new HashMap<>();
  private static final HAServiceProtocol.StateChangeRequestInfo FORCED =
      new HAServiceProtocol.StateChangeRequestInfo(
          HAServiceProtocol.RequestSource.REQUEST_BY_USER_FORCED);

  private final YarnConfiguration conf = new YarnConfiguration();
  private final YarnClient client = YarnClient.createYarnClient();

  /** It knows of one RM only, and so loses no time on the other. */
  private YarnLoad(String rm) {
    conf.set(YarnConfiguration.RM_HA_IDS, rm);
    conf.set(YarnConfiguration.RM_HA_ID, rm);
    client.init(conf);
    client.start();
  }

  private HAServiceProtocol admin() throws Exception {
    return new RMHAServiceTarget(conf).getProxy(conf, 60_000);
  }

  /** With no command, the application is unmanaged: it is stored, and takes no container. */
  private ApplicationSubmissionContext application(String command) throws Exception {
    ApplicationSubmissionContext context =
        client.createApplication().getApplicationSubmissionContext();
    context.setAMContainerSpec(
        ContainerLaunchContext.newInstance(null, Map.of(), List.of(command), null, null, null));
    context.setUnmanagedAM(command.isEmpty());
    context.setResource(Resource.newInstance(128, 1));
    context.setMaxAppAttempts(1);
    return context;
  }

  private boolean knows(ApplicationId id) throws Exception {
    try {
      return client.getApplicationReport(id) != null;
    } catch (ApplicationNotFoundException absent) {
      return false;
    }
  }

  private ApplicationId submit(String command) throws Exception {
    ApplicationSubmissionContext context = application(command);
    try {
      client.submitApplication(context);
    } catch (YarnException failure) {
      // A command that exits without registering as an ApplicationMaster "fails", having run.
      if (!String.valueOf(failure.getMessage()).contains("exitCode: 0")) throw failure;
    }
    return context.getApplicationId();
  }

  /** Does not wait for each to be stored. The store takes them in order, so the last will do. */
  private void submitUnchecked(int count) throws Exception {
    ApplicationClientProtocol rm = ClientRMProxy.createRMProxy(conf, ApplicationClientProtocol.class);
    ApplicationId last = null;
    for (int i = 0; i < count; i++) {
      ApplicationSubmissionContext context = application("true");
      rm.submitApplication(SubmitApplicationRequest.newInstance(context));
      last = context.getApplicationId();
    }
    while (client.getApplicationReport(last).getYarnApplicationState().compareTo(
        YarnApplicationState.NEW_SAVING) <= 0) {
      Thread.sleep(5);
    }
  }

  private double flood(int threads, int count, boolean checked) throws Exception {
    int each = Math.max(count / threads, 1);
    List<Callable<Void>> shares = new ArrayList<>();
    for (int i = 0; i < threads; i++) {
      shares.add(() -> {
        if (checked) for (int n = 0; n < each; n++) submit("true");
        else submitUnchecked(each);
        return null;
      });
    }
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    long start = System.nanoTime();
    for (Future<Void> share : pool.invokeAll(shares)) share.get();
    pool.shutdown();
    return 1e9 * each * threads / (System.nanoTime() - start);
  }

  private Object perform(String verb, String argument) throws Exception {
    String[] words = argument.split(" ");
    switch (verb) {
      case "submit": return submit(argument);
      case "knows": return knows(ApplicationId.fromString(argument));
      case "nodes": return client.getYarnClusterMetrics().getNumActiveNodeManagers();
      case "state": return admin().getServiceStatus().getState();
      case "to-active": admin().transitionToActive(FORCED); return "done";
      case "to-standby": admin().transitionToStandby(FORCED); return "done";
      case "flood":
        return flood(Integer.parseInt(words[0]), Integer.parseInt(words[1]), words[2].equals("checked"));
      default: throw new IllegalArgumentException(verb);
    }
  }

  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = (line + " ").split(" ", 3);
      try {
        System.out.println(BY_RM.computeIfAbsent(words[1], YarnLoad::new).perform(words[0], words[2].trim()));
      } catch (Exception failure) {
        System.out.println("error " + failure.toString().replace('\n', ' '));
      }
    }
    System.exit(0);
  }
}
