package scull.plan.model;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.io.ByteSource;
import java.util.Optional;

/**
 * The values that a model brings along. They may be larger than memory.
 *
 * @param files a tensor file for each variable
 * @param listing the list of their names that came with them, which may say more about them
 */
public record StartingTensors(
    ImmutableMap<String, ByteSource> files, Optional<ByteSource> listing) {
  public static final StartingTensors NONE = of(ImmutableMap.of());

  public static StartingTensors of(ImmutableMap<String, ByteSource> files) {
    return new StartingTensors(files, Optional.empty());
  }

  public ImmutableSet<String> names() {
    return files.keySet();
  }
}
