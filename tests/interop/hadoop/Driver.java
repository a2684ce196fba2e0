import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.cli.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Calls Hadoop's own tools and client for the tests, all in one JVM, as each start costs seconds.
 *
 * <p>Each line in is a request as JSON, and each line out its {"value": ...} or {"error": ...}.
 */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static YarnClient client;

    public static void main(String[] args) throws Exception {
        PrintStream answers = System.out;
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null;) {
            var answer = new HashMap<String, Object>();
            try {
                answer.put("value", serve(JSON.readTree(line)));
            } catch (Exception failure) {
                answer.put("error", failure.toString());
            }
            answers.println(JSON.writeValueAsString(answer));
        }
    }

    private static Object serve(JsonNode request) throws Exception {
        return switch (request.get("op").asText()) {
            case "connect" -> connect(request.get("token").asBoolean());
            case "yarn" -> runTool(strings(request.get("args")));
            case "create" -> create().toString();
            case "submit" -> client.submitApplication(context(request)).toString();
            case "list" -> client.getApplications(set(request.path("queues")),
                    set(request.path("users")), null, EnumSet.allOf(YarnApplicationState.class))
                    .stream().map(ApplicationReport::getName).toList();
            case "queues" -> client.getAllQueues().stream().map(QueueInfo::getQueueName).toList();
            case "queued" -> client.getQueueInfo(request.get("queue").asText()).getApplications()
                    .stream().map(ApplicationReport::getName).toList();
            case "metrics" -> countNodes(client.getYarnClusterMetrics());
            case "types" -> client.getResourceTypeInfo().stream().map(ResourceTypeInfo::getName)
                    .toList();
            case "register" -> registerAsMaster();
            default -> throw new IllegalArgumentException(request.toString());
        };
    }

    /** Logs in and starts the client afresh, with the site files as they now are. */
    private static String connect(boolean holdingToken) throws Exception {
        if (client != null) {
            client.stop();
        }
        var configuration = new YarnConfiguration();
        UserGroupInformation.reset();
        UserGroupInformation.setConfiguration(configuration);
        if (holdingToken) {
            UserGroupInformation.getCurrentUser().addToken(new Token<>());
        }
        client = YarnClient.createYarnClient();
        client.init(configuration);
        client.start();
        return UserGroupInformation.getCurrentUser().getUserName();
    }

    /** As the `yarn` script does, answering yes to any question. */
    private static Map<String, Object> runTool(List<String> words) throws Exception {
        var output = new ByteArrayOutputStream();
        var printer = new PrintStream(output, true);
        System.setOut(printer);
        System.setErr(printer);
        System.setIn(new ByteArrayInputStream("y\n".getBytes()));
        String[] all = words.toArray(String[]::new);
        String[] rest = words.stream().skip(1).toArray(String[]::new);
        int status = switch (all[0]) {
            case "rmadmin" -> ToolRunner.run(new RMAdminCLI(), rest);
            case "application", "applicationattempt", "container" ->
                    run(new ApplicationCLI(), all, printer);
            case "node" -> run(new NodeCLI(), rest, printer);
            case "queue" -> run(new QueueCLI(), rest, printer);
            default -> throw new IllegalArgumentException(all[0]);
        };
        return Map.of("status", status, "output", output.toString());
    }

    private static int run(YarnCLI tool, String[] args, PrintStream printer) throws Exception {
        tool.setSysOutPrintStream(printer);
        tool.setSysErrPrintStream(printer);
        try {
            return ToolRunner.run(tool, args);
        } finally {
            tool.stop();
        }
    }

    private static Map<String, Integer> countNodes(YarnClusterMetrics metrics) {
        return Map.of("active", metrics.getNumActiveNodeManagers(),
                "decommissioned", metrics.getNumDecommissionedNodeManagers());
    }

    private static ApplicationId create() throws Exception {
        return client.createApplication().getNewApplicationResponse().getApplicationId();
    }

    private static ApplicationSubmissionContext context(JsonNode request) throws Exception {
        var environment = new HashMap<String, String>();
        request.path("env").fields()
                .forEachRemaining(each -> environment.put(each.getKey(), each.getValue().asText()));
        var launch = ContainerLaunchContext.newInstance(null, environment,
                strings(request.path("command")), null, pack(new Credentials()), null);
        var context = ApplicationSubmissionContext.newInstance(
                request.has("id") ? ApplicationId.fromString(request.get("id").asText()) : create(),
                request.path("name").asText("test"), request.path("queue").asText("default"),
                Priority.newInstance(request.path("priority").asInt()), launch, false, true,
                request.path("attempts").asInt(),
                Resource.newInstance(request.path("memory").asInt(), request.path("vcores").asInt()),
                request.path("type").asText("YARN"));
        context.setApplicationTags(set(request.path("tags")));
        if (request.has("lifetime")) {
            context.setApplicationTimeouts(
                    Map.of(ApplicationTimeoutType.LIFETIME, request.get("lifetime").asLong()));
        }
        if (request.has("asking")) {
            askFor(request.get("asking").asText(), context, launch);
        }
        return context;
    }

    private static void askFor(String feature, ApplicationSubmissionContext context,
            ContainerLaunchContext launch) throws Exception {
        switch (feature) {
            case "local resources" -> launch.setLocalResources(Map.of("a.jar",
                    LocalResource.newInstance(URL.newInstance("file", null, -1, "/a.jar"),
                            LocalResourceType.FILE, LocalResourceVisibility.PRIVATE, 1, 1)));
            case "security tokens" -> {
                var credentials = new Credentials();
                credentials.addToken(new Text("hdfs"), new Token<>());
                launch.setTokens(pack(credentials));
            }
            case "auxiliary services" -> launch.setServiceData(Map.of("x", ByteBuffer.allocate(1)));
            case "ACLs" -> launch.setApplicationACLs(Map.of(ApplicationAccessType.VIEW_APP, "kim"));
            case "retry policies" -> launch.setContainerRetryContext(ContainerRetryContext
                    .newInstance(ContainerRetryPolicy.RETRY_ON_ALL_ERRORS, null, 1, 1));
            case "unmanaged" -> context.setUnmanagedAM(true);
            case "node labels" -> context.setNodeLabelExpression("gpu");
            case "reservations" -> context.setReservationID(ReservationId.newInstance(1, 1));
            case "log aggregation" -> context.setLogAggregationContext(
                    LogAggregationContext.newInstance("a", "b"));
            case "validity interval" -> context.setAttemptFailuresValidityInterval(1000);
            case "scheduling properties" -> context.setApplicationSchedulingPropertiesMap(
                    Map.of("a", "b"));
            case "certain hosts" -> context.setAMContainerResourceRequests(List.of(ResourceRequest
                    .newInstance(Priority.newInstance(0), "node1", context.getResource(), 1)));
            case "resource types" -> context.getAMContainerResourceRequests().get(0)
                    .setCapability(Resource.newInstance(1, 1, Map.of("yarn.io/gpu", 1L)));
            default -> throw new IllegalArgumentException(feature);
        }
        context.setAMContainerSpec(launch);
    }

    private static String registerAsMaster() throws Exception {
        try (var master = AMRMClient.createAMRMClient()) {
            master.init(new YarnConfiguration());
            master.start();
            return master.registerApplicationMaster("localhost", 0, "").toString();
        }
    }

    private static ByteBuffer pack(Credentials credentials) throws Exception {
        var bytes = new DataOutputBuffer();
        credentials.writeTokenStorageToStream(bytes);
        return ByteBuffer.wrap(bytes.getData(), 0, bytes.getLength());
    }

    private static List<String> strings(JsonNode array) {
        return array.isMissingNode() ? List.of() : List.of(JSON.convertValue(array, String[].class));
    }

    private static Set<String> set(JsonNode array) {
        return new HashSet<>(strings(array));
    }
}
