package scull.job.json;

import com.google.common.primitives.Longs;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import scull.ir.limit.Limit;

/** Holds the counts in a job.json to the limits that transpile applies. */
public final class JobCounts {
  private JobCounts() {}

  /** A field that is missing or of another kind is left to whoever reads it. */
  public static void requireWithinLimits(Map<?, ?> job, Object file) {
    Limit.SERVERS.require(number(job, "servers"), file);
    Limit.TRAINERS.require(number(job, "trainers"), file);
    Limit.THREADS.require(number(job, "threads"), file);
    for (Map<?, ?> table : objects(job.get("sparse_tables"))) {
      Limit.SHARDS.require(number(table, "shards"), file);
      Limit.ROW_WIDTH.require(number(table, "width"), file);
    }
    long processes = 0;
    if (job.get("heter") instanceof Map<?, ?> heter) {
      for (Map<?, ?> stage : objects(heter.get("stages"))) {
        Limit.TRAINERS.require(number(stage, "replicas"), file);
        processes += number(stage, "replicas");
      }
    }
    Limit.PIPELINE_PROCESSES.require(processes, file);
  }

  private static long number(Map<?, ?> object, String key) {
    Long number = Longs.tryParse(String.valueOf(object.get(key)));
    return number == null ? 0 : Math.max(0, number);
  }

  private static List<Map<?, ?>> objects(@Nullable Object value) {
    List<Map<?, ?>> objects = new ArrayList<>();
    if (value instanceof List<?> items) {
      for (Object item : items) {
        if (item instanceof Map<?, ?> object) {
          objects.add(object);
        }
      }
    }
    return objects;
  }
}
